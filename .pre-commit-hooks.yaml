- id: iptag-guard
  name: iptag-guard
  description: Checks the Azure IP tags in Kubernetes manifests
  entry: iptag-guard check
  language: rust
  files: \.ya?ml$
  # A Helm template is not YAML until it is rendered.
  exclude: (^|/)templates/
