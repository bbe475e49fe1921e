# For EKS with RDS and S3. Set the image (registry.example/space), the bucket, the role in iam.yaml and the host names in
# ingress.yaml in an overlay of your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: space
labels:
  - pairs: {app.kubernetes.io/part-of: space}
resources:
  - ../../base
  - ingress.yaml
components:
  - ../../external-database
  - ../../outbound
patches:
  - path: iam.yaml
  - path: workloads.yaml
configMapGenerator:
  - name: space-blobs
    behavior: merge
    literals:
      - SPACE_BLOBS=s3://amzn-s3-demo-bucket
