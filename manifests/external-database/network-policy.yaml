# The database's port. A network policy cannot name a host.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-to-database
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [space-api, space-controller, space-dataplane]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 5432}]
