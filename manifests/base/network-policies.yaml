# Nothing enters or leaves the engine's pods but DNS, and what the other policies allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-default-deny
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: space}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-api
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-api}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7410}, {port: 7415}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-dataplane
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-dataplane}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7411}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-controller
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-controller}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7412}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [space-drainer, space-worker]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-drainer
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-drainer}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}, {port: 6443}, {port: 8443}] # Kubernetes' own API, which a policy cannot name
    - ports: [{port: 7412}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: space-controller}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-to-workers
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [space-api, space-controller, space-dataplane]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 7413}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: space-worker}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: space-worker}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7413}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [space-api, space-controller, space-dataplane]}
  egress:
    - ports: [{port: 7412}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: space-controller}
---
# The workers' gateway filters the sandboxes' connections itself, so it may reach every TCP port but the database's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-sandboxes
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [space-worker]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 1, endPort: 7413}, {port: 7415, endPort: 65535}]
