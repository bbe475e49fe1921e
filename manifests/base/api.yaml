apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-api
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: space-api
spec:
  selector:
    app.kubernetes.io/name: space-api
  ports:
    - {name: http, port: 7410, targetPort: http}
    - {name: e2b, port: 7415, targetPort: e2b}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: space-api
spec:
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: space-api
  template:
    metadata:
      labels:
        app.kubernetes.io/name: space-api
        app.kubernetes.io/part-of: space
    spec:
      serviceAccountName: space-api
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
        - name: api
          image: registry.example/space
          imagePullPolicy: IfNotPresent
          args: [api, --mode, kubernetes]
          envFrom:
            - secretRef: {name: space-database}
            - secretRef: {name: space-vault}
            - secretRef: {name: space-previous-vault, optional: true}
            - secretRef: {name: space-session}
            - secretRef: {name: space-admin}
            - secretRef: {name: space-outbound, optional: true}
            - configMapRef: {name: space-blobs}
            - configMapRef: {name: space-listeners}
          ports:
            - {name: http, containerPort: 7410}
            - {name: e2b, containerPort: 7415}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          startupProbe: # The component waits for the database.
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/space/tls, readOnly: true}
            - {name: trust, mountPath: /etc/space/trust, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: space-api-tls, defaultMode: 0440}
        - name: trust
          configMap: {name: space-trust}
        - name: tmp
          emptyDir: {}
