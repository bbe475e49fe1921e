# Sandboxes may reach every TCP port but the database's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: space-sandboxes
spec:
  egress:
    - ports: [{port: 1, endPort: 5431}, {port: 5433, endPort: 65535}]
