apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-postgres}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7414}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [space-api, space-controller, space-dataplane]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-to-postgres
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [space-api, space-controller, space-dataplane]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 7414}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: space-postgres}
