# The agent on every node. docs/deploying.md has the steps; before applying this, set the image
# and SONDE_PUSH, and make the secret.
apiVersion: v1
kind: Namespace
metadata:
  name: sonde
  labels:
    pod-security.kubernetes.io/enforce: privileged # for hostPID and the capabilities
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sonde
  namespace: sonde
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sonde
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sonde
    spec:
      hostPID: true
      automountServiceAccountToken: false # names come from the node's files, not from the API
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: sonde:0.2.0
          args: [agent]
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - { name: SONDE_LABEL, value: "host=$(NODE)" }
            - { name: SONDE_DIR, value: /var/lib/sonde }
            - { name: SONDE_MAX_MEMORY, value: 128M }
            - { name: SONDE_LISTEN, value: "0.0.0.0:7071" }
            - { name: SONDE_TOKEN_FILE, value: /etc/sonde/token }
            - { name: SONDE_PUSH, value: "" }
            - { name: SONDE_PUSH_HEADERS, value: "" } # /etc/sonde/headers, if the secret has it
            - { name: DEBUGINFOD_URLS, value: "" }
            - { name: DEBUGINFOD_CACHE_PATH, value: /var/cache/sonde }
          ports:
            - { name: http, containerPort: 7071 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 15
            timeoutSeconds: 5
          resources:
            requests: { cpu: 20m, memory: 128Mi }
            limits: { memory: 256Mi }
          securityContext:
            runAsUser: 0 # runtimes give added capabilities to no other user
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [
                BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG,
                SETUID, SETGID, KILL, # to run the workers as nobody, and then to end them
                SYS_RESOURCE, # before Linux 5.11, to raise the limit on locked memory
              ]
            # The default profiles forbid bpf() in some runtimes, and a look at other processes.
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
          volumeMounts:
            - { name: windows, mountPath: /var/lib/sonde }
            - { name: debug-files, mountPath: /var/cache/sonde }
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
            - { name: secrets, mountPath: /etc/sonde, readOnly: true }
      volumes:
        - name: windows
          hostPath: { path: /var/lib/sonde, type: DirectoryOrCreate }
        - name: debug-files
          emptyDir: { sizeLimit: 4Gi } # beyond it the pod is replaced, and starts with none
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: secrets
          secret: { secretName: sonde, defaultMode: 0400 }
