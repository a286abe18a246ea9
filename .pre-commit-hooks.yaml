- id: iptag-guard
  name: iptag-guard
  description: Checks what Kubernetes manifests would do to Azure public IPs
  entry: scripts/pre-commit
  language: script
  require_serial: true
  files: \.ya?ml$
  # A Helm template is not YAML until it is rendered.
  exclude: (^|/)templates/
