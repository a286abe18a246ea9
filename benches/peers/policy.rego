# The five value rules, for conftest.
package main

import rego.v1

value := input.metadata.annotations["service.beta.kubernetes.io/azure-pip-ip-tags"] if input.kind == "Service"

pieces := [trim_space(piece) | some piece in split(value, ","); trim_space(piece) != ""]

pair(piece) := [trim_space(sides[0]), trim_space(sides[1])] if {
	sides := split(piece, "=")
	count(sides) == 2
	trim_space(sides[0]) != ""
	trim_space(sides[1]) != ""
}

pairs := {pair(piece) | some piece in pieces}

deny contains sprintf("[malformed-pair] %s: %s", [input.metadata.name, piece]) if {
	some piece in pieces
	not pair(piece)
}

deny contains sprintf("[duplicate-type] %s: %s", [input.metadata.name, a[0]]) if {
	some a in pairs
	some b in pairs
	a[0] == b[0]
	a[1] != b[1]
}

deny contains sprintf("[unknown-type] %s: %s", [input.metadata.name, tag[0]]) if {
	some tag in pairs
	not tag[0] in {"FirstPartyUsage", "NetworkDomain", "RoutingPreference"}
}

deny contains sprintf("[invalid-value] %s: %s", [input.metadata.name, tag[1]]) if {
	some tag in pairs
	invalid(tag)
}

invalid(["RoutingPreference", text]) if text != "Internet"

invalid([_, text]) if regex.match(`\p{C}|\{\{.*\}|\$\{.*\}`, text)

deny contains sprintf("[incompatible-tags] %s", [input.metadata.name]) if {
	types := {tag[0] | some tag in pairs}
	"RoutingPreference" in types
	count(types) > 1
}
