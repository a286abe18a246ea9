# The five value rules as an in-process CEL policy, for a namespace that the webhook leaves out.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ip-tags
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: iptag-guard
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [services]
  variables:
    - name: pairs
      expression: >-
        object.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags'].orValue('')
        .split(',').filter(piece, piece.trim() != '').map(piece, piece.split('=').map(side, side.trim()))
    - name: tags
      expression: variables.pairs.filter(p, size(p) == 2 && p[0] != '' && p[1] != '')
  validations:
    - message: "[malformed-pair]"
      expression: size(variables.tags) == size(variables.pairs)
    - message: "[duplicate-type]"
      expression: variables.tags.all(a, variables.tags.all(b, a[0] != b[0] || a[1] == b[1]))
    - message: "[unknown-type]"
      expression: variables.tags.all(t, t[0] in ['FirstPartyUsage', 'NetworkDomain', 'RoutingPreference'])
    - message: "[invalid-value]"
      expression: >-
        variables.tags.all(t, (t[0] != 'RoutingPreference' || t[1] == 'Internet') &&
        !t[1].matches(r'\p{C}|\{\{.*\}|\$\{.*\}'))
    - message: "[incompatible-tags]"
      expression: >-
        variables.tags.all(t, t[0] == 'RoutingPreference') || variables.tags.all(t, t[0] != 'RoutingPreference')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ip-tags
spec:
  policyName: ip-tags
  validationActions: [Deny]
