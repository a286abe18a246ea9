apiVersion: v1
kind: Namespace
metadata:
  name: iptag-guard
  labels:
    pod-security.kubernetes.io/enforce: restricted
