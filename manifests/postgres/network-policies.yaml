apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-postgres}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 5432}]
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
    - ports: [{port: 5432}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: space-postgres}
---
# space-sandboxes closes the database's port to workers. The built-in database is never at a public address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-sandboxes-to-public-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-worker}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 5432}]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 172.16.0.0/12, 192.168.0.0/16]
