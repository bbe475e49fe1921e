apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - api.yaml
  - controller.yaml
  - dataplane.yaml
  - drainer.yaml
  - network-policies.yaml
  - worker.yaml
generatorOptions:
  disableNameSuffixHash: true # the same names as `space manifests` prints
configMapGenerator:
  # The shared store: SPACE_BLOBS, AWS_REGION, SPACE_S3_ENDPOINT, and SSL_CERT_FILE=/etc/space/trust/bundle.crt.
  - name: space-blobs
    literals: [SPACE_BLOBS=/var/lib/space/blobs]
  # The listeners that serve TLS themselves: SPACE_TLS_LISTENERS and SPACE_NODE_ADDRESS.
  - name: space-listeners
  # CAs, mounted in /etc/space/trust: bundle.crt for S3 and proxies, and database.crt for an external database.
  - name: space-trust
