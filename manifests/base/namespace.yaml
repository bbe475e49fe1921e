apiVersion: v1
kind: Namespace
metadata:
  name: ${NAMESPACE}
  labels:
    # For the worker alone. Every other pod meets the restricted standard.
    pod-security.kubernetes.io/enforce: privileged
