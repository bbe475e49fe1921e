apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-controller
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: space-controller
spec:
  selector:
    app.kubernetes.io/name: space-controller
  ports:
    - {name: reports, port: 7412, targetPort: reports}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-controller
spec:
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: space-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: space-controller
        app.kubernetes.io/part-of: space
    spec:
      serviceAccountName: space-controller
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      dnsConfig:
        options: # By default, a DNS query that is lost while the cluster starts costs five seconds.
          - {name: timeout, value: "1"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: registry.example/space
          imagePullPolicy: IfNotPresent
          args: [controller]
          envFrom:
            - secretRef: {name: space-database}
            - secretRef: {name: space-vault}
            - secretRef: {name: space-previous-vault, optional: true}
            - secretRef: {name: space-outbound, optional: true}
            - configMapRef: {name: space-blobs}
          ports:
            - {name: reports, containerPort: 7412}
            - {name: health, containerPort: 7419}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          startupProbe: # The component waits for the database.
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
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/space/tls, readOnly: true}
            - {name: trust, mountPath: /etc/space/trust, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: space-controller-tls, defaultMode: 0440}
        - name: trust
          configMap: {name: space-trust}
