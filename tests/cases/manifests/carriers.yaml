# Source: edge/templates/gateway.yaml
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec:
  gatewayClassName: istio
  infrastructure:
    annotations:
      service.beta.kubernetes.io/azure-pip-ip-tags: FirstPartyUsage=/NonProd
      service.beta.kubernetes.io/azure-dns-label-name: edge
---
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: mesh}
spec:
  components:
    ingressGateways:
      - {name: front, enabled: true, k8s: {serviceAnnotations: {service.beta.kubernetes.io/azure-pip-name: front}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: ingress}
spec:
  source:
    helm:
      values: |
        service:
          annotations:
            service.beta.kubernetes.io/azure-pip-ip-tags: "${TAGS}"
---
service:
  annotations:
    service: {beta: {kubernetes: {io/azure-load-balancer-internal: "true"}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec:
  gatewayClassName: istio
  infrastructure:
    annotations:
      service.beta.kubernetes.io/azure-pip-ip-tags: RoutingPreference=Internet
      service.beta.kubernetes.io/azure-load-balancer-internal: "True"
