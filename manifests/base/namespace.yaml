apiVersion: v1
kind: Namespace
metadata:
  name: space
  labels:
    # Only the worker needs this. Every other pod meets the restricted standard.
    pod-security.kubernetes.io/enforce: privileged
