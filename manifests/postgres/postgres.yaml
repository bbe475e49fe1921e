apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-postgres
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: space-postgres
spec:
  selector:
    app.kubernetes.io/name: space-postgres
  ports:
    - {name: postgres, port: 7414, targetPort: postgres}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: space-postgres
data:
  start.sh: |
    set -eu
    cd /var/lib/space/postgres
    # The server inherits this lock. Whoever gets it knows that a pid file is stale.
    exec 9>>lock
    flock 9
    if [ ! -d data ]; then
      # The database gets its name only when it is whole.
      rm -rf data.new
      initdb --pgdata=data.new --encoding=UTF8 --locale=C --auth=reject --no-instructions --no-sync -c huge_pages=off >/dev/null
      printf '%s\n' 'CREATE ROLE space LOGIN' 'CREATE DATABASE space OWNER space' |
        postgres --single -D data.new -F -c exit_on_error=on postgres >/dev/null
      initdb --pgdata=data.new --sync-only
      mv data.new data
      sync .
    fi
    chmod 700 data
    rm -f data/postmaster.pid
    exec postgres -D data -c config_file=/etc/space/postgres/postgresql.conf
  postgresql.conf: |
    listen_addresses = '*'
    # Not the usual port: the gateway closes this one to sandboxes, who may need other databases.
    port = 7414
    unix_socket_directories = '/run/postgresql'
    hba_file = '/etc/space/postgres/pg_hba.conf'
    ident_file = '/etc/space/postgres/pg_ident.conf'
    ssl = on
    ssl_min_protocol_version = 'TLSv1.3'
    ssl_ca_file = '/etc/space/tls/ca.crt'
    ssl_cert_file = '/etc/space/tls/tls.crt'
    ssl_key_file = '/etc/space/tls/tls.key'
    shared_buffers = 64MB
    # A node may have huge pages that this pod may not use, and trying them ends in a bus error.
    huge_pages = off
    max_wal_size = 256MB
    jit = off
    log_checkpoints = off
    # A controller whose node has vanished must lose its lock soon.
    tcp_keepalives_idle = 10
    tcp_keepalives_interval = 5
    tcp_keepalives_count = 3
  pg_hba.conf: |
    local    all    postgres       peer
    hostssl  space  space     all  cert map=components
  pg_ident.conf: |-
    components  api.space.internal         space
    components  controller.space.internal  space
    components  dataplane.space.internal   space
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: space-postgres
spec:
  serviceName: space-postgres
  replicas: 1
  revisionHistoryLimit: 2
  podManagementPolicy: Parallel # Otherwise a pod that never became ready blocks its own repair.
  selector:
    matchLabels:
      app.kubernetes.io/name: space-postgres
  template:
    metadata:
      labels:
        app.kubernetes.io/name: space-postgres
        app.kubernetes.io/part-of: space
    spec:
      serviceAccountName: space-postgres
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      securityContext:
        runAsNonRoot: true
        runAsUser: 10002
        runAsGroup: 10002
        fsGroup: 10002
        seccompProfile: {type: RuntimeDefault}
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: postgres
          image: registry.example/space
          imagePullPolicy: IfNotPresent
          command: [sh, /etc/space/postgres/start.sh]
          ports:
            - {name: postgres, containerPort: 7414}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          startupProbe:
            exec: {command: [pg_isready, --quiet, --host=/run/postgresql, --port=7414]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          readinessProbe:
            tcpSocket: {port: postgres}
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            preStop: # On SIGTERM it would wait for its clients to leave.
              exec: {command: [sh, -c, kill -INT 1]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/space/postgres}
            - {name: tls, mountPath: /etc/space/tls, readOnly: true}
            - {name: config, mountPath: /etc/space/postgres, readOnly: true}
            - {name: socket, mountPath: /run/postgresql}
      volumes:
        - name: tls
          secret: {secretName: space-postgres-tls, defaultMode: 0440}
        - name: config
          configMap: {name: space-postgres}
        - name: socket
          emptyDir: {medium: Memory}
  volumeClaimTemplates:
    - metadata:
        name: data
        labels:
          app.kubernetes.io/part-of: space
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
