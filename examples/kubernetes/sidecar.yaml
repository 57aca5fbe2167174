# The exporter beside one application. It exports that pod's cgroups and nothing of its neighbours.
# The namespace must allow CAP_PERFMON and host mounts, which Pod Security's "baseline" does not.
apiVersion: v1
kind: Pod
metadata:
  name: app-with-uarch-exporter
spec:
  automountServiceAccountToken: false
  containers:
    - name: app
      image: busybox:1.37
      command: [/bin/sh, -c, "while :; do :; done"]
      resources:
        limits: {cpu: 200m}

    - name: uarch-exporter
      # Put your registry in front.
      image: uarch-exporter:0.1.0
      args:
        - --cgroups.only=$(POD_UID)
        - --cgroups.topdown
        - --path.cgroupfs=/host/cgroup
        - --path.container-logs=/host/containers
      env:
        - name: POD_UID
          valueFrom: {fieldRef: {fieldPath: metadata.uid}}
      ports:
        - {name: metrics, containerPort: 10094}
      # No readiness probe: the exporter must not take the application out of its Service.
      livenessProbe:
        httpGet: {port: metrics, path: /-/healthy}
        periodSeconds: 30
        timeoutSeconds: 10
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 256Mi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
        capabilities:
          drop: [ALL]
          # Add SYS_ADMIN where kernel.perf_event_paranoid is above 2.
          add: [PERFMON]
      volumeMounts:
        - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
        - {name: container-logs, mountPath: /host/containers, readOnly: true}
  volumes:
    - name: cgroup
      hostPath: {path: /sys/fs/cgroup, type: Directory}
    - name: container-logs
      hostPath: {path: /var/log/containers, type: Directory}
