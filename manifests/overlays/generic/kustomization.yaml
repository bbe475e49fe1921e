# For any cluster. Set the image (registry.example/space), the bucket and SPACE_NODE_ADDRESS in an overlay of your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: space
labels:
  - pairs: {app.kubernetes.io/part-of: space}
resources:
  - ../../base
components:
  - ../../postgres
  - ../../outbound
patches:
  - path: services.yaml
  - path: tls.yaml
configMapGenerator:
  - name: space-blobs
    behavior: merge
    literals:
      - SPACE_BLOBS=s3://amzn-s3-demo-bucket
  - name: space-listeners
    behavior: merge
    literals:
      - SPACE_TLS_LISTENERS=api dataplane e2b
