# Publishes the labels of `willrun export labels` through Node Feature Discovery, which must be
# installed. docs/clusters.md says what the image needs, and what to change for AMD and Intel.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: willrun-node-labeller
  namespace: node-feature-discovery
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: willrun-node-labeller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: willrun-node-labeller
    spec:
      automountServiceAccountToken: false
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
      - operator: Exists
        effect: NoSchedule
      containers:
      - name: labeller
        image: registry.example/willrun:latest
        command: [sh, -c]
        args:
        - |
          # Labels that nothing renews would outlive a change of driver.
          trap 'rm -f "$LABEL_FILE"; exit' TERM
          while true; do
            willrun export labels -o "$LABEL_FILE" || rm -f "$LABEL_FILE"
            sleep 300 &
            wait
          done
        env:
        - name: LABEL_FILE
          value: /features.d/willrun
        # It sees every GPU, and takes none from the scheduler.
        - name: NVIDIA_VISIBLE_DEVICES
          value: all
        - name: NVIDIA_DRIVER_CAPABILITIES
          value: compute,utility
        resources:
          requests: {cpu: 10m, memory: 64Mi}
        securityContext:
          privileged: true  # to reach the GPUs' device files without being allotted them
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: features
          mountPath: /features.d
      volumes:
      - name: features
        hostPath:
          path: /etc/kubernetes/node-feature-discovery/features.d
          type: DirectoryOrCreate
