# One drainer runs beside each worker. It tells the controller when their node is cordoned, and when it is evicted, it
# exits only once the sandboxes have moved. It is a Deployment because `kubectl drain` does not wait for a DaemonSet.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-drainer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: space-drainer-in-space
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: space-drainer-in-space
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: space-drainer-in-space}
subjects:
  - {kind: ServiceAccount, name: space-drainer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: space-drainer
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [space-worker], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [space-drainer], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: space-drainer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: space-drainer}
subjects:
  - {kind: ServiceAccount, name: space-drainer}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-drainer
spec: # The drainers set the replicas to the number of workers.
  revisionHistoryLimit: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  selector:
    matchLabels:
      app.kubernetes.io/name: space-drainer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: space-drainer
        app.kubernetes.io/part-of: space
      annotations:
        # A node that is full of VMs looks idle. The Cluster Autoscaler ignores this on a DaemonSet's pod.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        # A cordoned node's drainer stays pending, which is no reason to add a node.
        cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 87600h
    spec:
      serviceAccountName: space-drainer
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1800 # the longest that a drain waits for the sandboxes
      tolerations:
        - {key: space/kvm, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: space-worker}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: space-drainer}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: drainer
          image: registry.example/space
          imagePullPolicy: IfNotPresent
          args: [drainer, --node=$(NODE_NAME), --namespace=$(NAMESPACE), --controller=space-controller:7412]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/space/tls, readOnly: true}
      volumes:
        - name: tls # It speaks for its node's worker.
          secret: {secretName: space-worker-tls, defaultMode: 0440}
