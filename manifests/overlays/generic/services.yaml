# Behind an ingress of your own (--api-url and --data-plane-url), these services are of type ClusterIP instead.
apiVersion: v1
kind: Service
metadata:
  name: space-api
spec:
  type: NodePort
---
apiVersion: v1
kind: Service
metadata:
  name: space-dataplane
spec:
  type: NodePort
