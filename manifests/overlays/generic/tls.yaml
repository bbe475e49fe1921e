# Listeners on NodePorts serve TLS themselves. Behind an ingress they serve plain HTTP, and this patch does not apply.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-api
spec:
  template:
    spec:
      containers:
        - name: api
          startupProbe: {httpGet: {scheme: HTTPS}}
          readinessProbe: {httpGet: {scheme: HTTPS}}
          livenessProbe: {httpGet: {scheme: HTTPS}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-dataplane
spec:
  template:
    spec:
      containers:
        - name: dataplane
          startupProbe: {httpGet: {scheme: HTTPS}}
          readinessProbe: {httpGet: {scheme: HTTPS}}
          livenessProbe: {httpGet: {scheme: HTTPS}}
