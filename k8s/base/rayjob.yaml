# Runs the demo once, which shows that the image, the store and autoscaling work.
# Its rayClusterSpec is copied from raycluster.yaml.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: faultsearch-demo
  namespace: faultsearch
spec:
  entrypoint: faultsearch demo
  # Each retry gets a new cluster, and resumes from the journal.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ray-job-submitter
          image: faultsearch:cpu
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: 1, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
