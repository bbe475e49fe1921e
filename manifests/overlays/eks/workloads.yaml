# The control plane keeps its state in RDS and S3, so it runs in pairs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-api
spec:
  replicas: 2
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: space-api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-dataplane
spec:
  replicas: 2
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: space-dataplane}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-controller
spec:
  replicas: 2
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: space-controller}
---
# Give this label, and optionally this taint, to a node group whose instances have KVM.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: space-worker
spec:
  template:
    spec:
      nodeSelector:
        space/kvm: "true"
      tolerations:
        - {key: space/kvm, operator: Exists, effect: NoSchedule}
