# For the Kind cluster that `space up --mode kind` creates, whose nodes mount folders of the host.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: space
labels:
  - pairs: {app.kubernetes.io/part-of: space}
resources:
  - ../../base
components:
  - ../../postgres
patches:
  - path: services.yaml
  - path: workloads.yaml
