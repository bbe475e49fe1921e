# The nodes' folders under /var/lib/space are the host's, so the data outlives the cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-api
spec:
  template:
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      containers:
        - name: api
          args: [api, --mode, kind]
          volumeMounts:
            - {name: blobs, mountPath: /var/lib/space/blobs}
      volumes:
        - name: blobs
          hostPath: {path: /var/lib/space/blobs, type: Directory}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-controller
spec:
  template:
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      containers:
        - name: controller
          volumeMounts:
            - {name: blobs, mountPath: /var/lib/space/blobs}
      volumes:
        - name: blobs
          hostPath: {path: /var/lib/space/blobs, type: Directory}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-dataplane
spec:
  template:
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: space-postgres
spec:
  volumeClaimTemplates: null
  template:
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      volumes:
        - name: data
          hostPath: {path: /var/lib/space/postgres, type: Directory}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: space-worker
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    spec:
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          volumeMounts:
            - {name: blobs, mountPath: /var/lib/space/blobs}
      volumes:
        - name: blobs
          hostPath: {path: /var/lib/space/blobs, type: Directory}
