apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    service.kubernetes.io/azure-pip-ip-tags: RoutingPreference=Internet
spec:
  type: LoadBalancer
  ports:
    - port: 443
