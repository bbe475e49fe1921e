# The built-in PostgreSQL. An overlay has either this component or external-database.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policies.yaml
  - postgres.yaml
