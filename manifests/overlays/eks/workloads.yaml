# The control plane keeps its state in RDS and S3, so it runs in pairs.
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
# Give this label, and if you like this taint, to a node group whose instances have KVM.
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
