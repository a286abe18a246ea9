apiVersion: v1
kind: Service
metadata:
  name: edge
  annotations:
    service.beta.kubernetes.io/azure-pip-ip-tags: RoutingPreference=Internet,FirstPartyUsage=/NonProd
spec:
  type: LoadBalancer
  ports:
    - port: 443
