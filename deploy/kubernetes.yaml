# One gateway on each node labelled psmgate=yes. docs/deploy.md says how to make the secret, the
# folders on the nodes and the device resource.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: psmgate
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: psmgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: psmgate}
    spec:
      nodeSelector: {psmgate: 'yes'}
      # Peers are configured by their nodes' names, and an `ofi` lane listens on a port of its own.
      hostNetwork: true
      automountServiceAccountToken: false
      # Else a Service named psmgate adds PSMGATE_* variables, which are refused as unknown settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 7470
        runAsGroup: 7470
        fsGroup: 7470
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: psmgate
          image: psmgate
          imagePullPolicy: IfNotPresent
          args: [serve, --config, /etc/psmgate/psmgate.ini]
          env:
            - name: PSMGATE_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: api, containerPort: 7470}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTPS}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            # No limit on CPU: a throttled progress thread stalls its peer too. Memory counts the
            # page cache of copies. The device resource brings /dev/hfi1_* and /dev/infiniband/umad*.
            limits: {memory: 2Gi, psmgate.local/hfi1: 1}
          volumeMounts:
            - {name: config, mountPath: /etc/psmgate, readOnly: true}
            - {name: state, mountPath: /var/lib/psmgate}
            - {name: data, mountPath: /data}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: config
          secret: {secretName: psmgate, defaultMode: 0440}
        - name: state
          hostPath: {path: /var/lib/psmgate, type: Directory}
        - name: data
          hostPath: {path: /scratch, type: Directory}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
