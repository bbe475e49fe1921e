# The ports of the S3 server and of any HTTP proxy. A network policy cannot name a host.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-outbound
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [space-api, space-controller, space-worker]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}]
