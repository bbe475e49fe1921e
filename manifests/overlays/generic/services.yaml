# NodePort with the engine's own TLS, or ClusterIP where the engine's URLs are given and so lead through an ingress of the user's.
kind: Service
metadata:
  name: space-api
spec:
  type: ${SERVICE_TYPE}
---
kind: Service
metadata:
  name: space-dataplane
spec:
  type: ${SERVICE_TYPE}
