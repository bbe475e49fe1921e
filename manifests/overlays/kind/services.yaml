# Kind maps these ports to the host's loopback.
apiVersion: v1
kind: Service
metadata:
  name: space-api
spec:
  type: NodePort
  ports:
    - {name: http, port: 7410, nodePort: 30410}
    - {name: e2b, port: 7415, nodePort: 30415}
---
apiVersion: v1
kind: Service
metadata:
  name: space-dataplane
spec:
  type: NodePort
  ports:
    - {name: http, port: 7411, nodePort: 30411}
