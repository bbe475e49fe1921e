# Kind maps these ports to the host's loopback.
kind: Service
metadata:
  name: space-api
spec:
  type: NodePort
  ports:
    - {name: http, nodePort: 30410}
    - {name: e2b, nodePort: 30415}
---
kind: Service
metadata:
  name: space-dataplane
spec:
  type: NodePort
  ports:
    - {name: http, nodePort: 30411}
