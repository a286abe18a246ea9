# Written by scripts/render from deploy/chart. Edit that, not this.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: iptag-guard
  labels:
    app.kubernetes.io/name: iptag-guard
    app.kubernetes.io/instance: "iptag-guard"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    # Otherwise AKS rewrites namespaceSelector, which breaks server-side apply.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: services.mutate.iptag-guard
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "iptag-guard"
        name: iptag-guard
        port: 443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["iptag-guard","kube-system"]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # A write to the status can change annotations too.
        resources: [services, services/status]
        scope: Namespaced
    matchConditions:
      - name: new-router-or-retained-tags
        expression: |-
          request.operation == 'CREATE'
            ? request.namespace == 'hypershift-sharedingress' && object.metadata.?name.orValue('') == 'router'
            : object.metadata.?annotations[?'iptag-guard/retained-ip-tags'].hasValue() ||
              oldObject.metadata.?annotations[?'iptag-guard/retained-ip-tags'].hasValue() ||
              (oldObject.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags'].hasValue() &&
               !object.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags'].hasValue())
  - name: operator.mutate.iptag-guard
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "iptag-guard"
        name: iptag-guard
        port: 443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: ["hypershift"]
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
        scope: Namespaced
    matchConditions:
      - name: operator-with-the-variable
        expression: |-
          object.metadata.?name.orValue('') == 'operator' && (
            object.spec.template.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == 'SHARED_INGRESS_AZURE_PIP_IP_TAGS')).filter(found, found != []) != [] ||
            (request.operation == 'UPDATE' &&
             oldObject.spec.template.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == 'SHARED_INGRESS_AZURE_PIP_IP_TAGS')).filter(found, found != []) != []))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: iptag-guard
  labels:
    app.kubernetes.io/name: iptag-guard
    app.kubernetes.io/instance: "iptag-guard"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    # Otherwise AKS rewrites namespaceSelector, which breaks server-side apply.
    admissions.enforcer/disabled: "true"
webhooks:
  # A change of tags can cost an address, so it must not pass unjudged.
  - name: changes.validate.iptag-guard
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "iptag-guard"
        name: iptag-guard
        port: 443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["iptag-guard","kube-system"]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        # A write to the status can change annotations too.
        resources: [services, services/status]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [deployments]
        scope: Namespaced
    matchConditions:
      # One condition, since the API server evaluates every one in a list, for every write.
      - name: tags-change
        expression: |-
          request.operation == 'UPDATE' && (request.kind.kind == 'Service'
            ? object.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags'] !=
              oldObject.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags']
            : object.spec.template.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == 'SHARED_INGRESS_AZURE_PIP_IP_TAGS')).filter(found, found != []) !=
              oldObject.spec.template.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == 'SHARED_INGRESS_AZURE_PIP_IP_TAGS')).filter(found, found != [])) &&
          object.metadata.?annotations[?'iptag-guard/ignore'].orValue('') != 'true' &&
          !has(object.metadata.deletionTimestamp)
  # The complement, so a write makes one call. It never blocks while the webhook is down.
  - name: others.validate.iptag-guard
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "iptag-guard"
        name: iptag-guard
        port: 443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["iptag-guard","kube-system"]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # A write to the status can change annotations too.
        resources: [services, services/status]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
        scope: Namespaced
    matchConditions:
      - name: tags-or-a-near-miss-and-no-change
        expression: |-
          (request.kind.kind == 'Service'
            ? object.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags'].hasValue() ||
              object.metadata.?annotations.orValue({}).exists(key,
                key != 'service.beta.kubernetes.io/azure-pip-tags' &&
                key.matches('(?i)azure.?pip.?(i|.*tag)|azure[^/]*-ip-tags?$|p.?i.?p.?ip.?tags?$'))
            : object.spec.template.spec.containers.exists(c, c.?env.orValue([]).exists(e,
                e.name.matches('(?i)shared.?ingress.*(tags|pip)|pip.?ip.?tags$')))) &&
          !(request.operation == 'UPDATE' && (request.kind.kind == 'Service'
            ? object.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags'] !=
              oldObject.metadata.?annotations[?'service.beta.kubernetes.io/azure-pip-ip-tags']
            : object.spec.template.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == 'SHARED_INGRESS_AZURE_PIP_IP_TAGS')).filter(found, found != []) !=
              oldObject.spec.template.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == 'SHARED_INGRESS_AZURE_PIP_IP_TAGS')).filter(found, found != []))) &&
          object.metadata.?annotations[?'iptag-guard/ignore'].orValue('') != 'true' &&
          !has(object.metadata.deletionTimestamp)
