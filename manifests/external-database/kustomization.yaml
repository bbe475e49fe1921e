# Network access to a PostgreSQL of your own, whose URL is in the Secret space-database.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policy.yaml
patches:
  - path: sandboxes.yaml
