apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-worker
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: space-worker
spec:
  revisionHistoryLimit: 2
  updateStrategy:
    rollingUpdate: {maxUnavailable: 34%}
  selector:
    matchLabels:
      app.kubernetes.io/name: space-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: space-worker
        app.kubernetes.io/part-of: space
      annotations: # Sandboxes' disks are on the node.
        cluster-autoscaler.kubernetes.io/enable-ds-eviction: "false"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      serviceAccountName: space-worker
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      dnsConfig:
        options: # By default, a DNS query that is lost while the cluster starts costs five seconds.
          - {name: timeout, value: "1"}
          - {name: attempts, value: "5"} # for a slow resolver, as behind a VPN
      # VMMs outlive this pod: they run in the node's process namespace, in cgroups of their own.
      hostPID: true
      containers:
        - name: worker
          image: registry.example/space
          imagePullPolicy: IfNotPresent
          args:
            - worker
            - --node=$(NODE_NAME)
            - --address=$(POD_IP)
            - --controller=space-controller:7412
            - --vmm
            - auto
            - --data-dir
            - /var/lib/space/worker
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          envFrom:
            - secretRef: {name: space-outbound, optional: true}
            - configMapRef: {name: space-blobs}
          ports:
            - {name: calls, containerPort: 7413}
            - {name: health, containerPort: 7419}
          resources: # For the worker itself. Its sandboxes are outside the pod's cgroup.
            requests: {cpu: 100m, memory: 128Mi}
          startupProbe: # The worker mounts its pool and finds its sandboxes.
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            privileged: true # This also gives it the node's KVM, tun and loop devices.
          volumeMounts:
            - {name: tls, mountPath: /etc/space/tls, readOnly: true}
            - {name: trust, mountPath: /etc/space/trust, readOnly: true}
            - {name: cgroup, mountPath: /sys/fs/cgroup}
            # The same path as on the node, so that the pool's mount and the jails outlive the pod.
            - {name: data, mountPath: /var/lib/space/worker, mountPropagation: Bidirectional}
      volumes:
        - name: tls
          secret: {secretName: space-worker-tls, defaultMode: 0400}
        - name: trust
          configMap: {name: space-trust}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: data
          hostPath: {path: /var/lib/space/worker, type: DirectoryOrCreate}
