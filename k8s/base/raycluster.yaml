# A standing cluster for `faultsearch submit`. Every RayJob gets a cluster of its own from this spec.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: faultsearch
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # the head runs the driver, and no trial
      num-gpus: "0"
    template:
      metadata:
        annotations:
          cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
          karpenter.sh/do-not-disrupt: "true"
      spec:
        restartPolicy: Never
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: faultsearch:cpu
            envFrom:
              - configMapRef: {name: faultsearch}
              - secretRef: {name: faultsearch-s3, optional: true}
            resources:
              requests: {cpu: 2, memory: 8Gi}
              limits: {cpu: 2, memory: 8Gi}
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
  workerGroupSpecs:
    - groupName: workers
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          # A lost worker costs only the trials that it was running, so workers prefer spot nodes.
          terminationGracePeriodSeconds: 10
          tolerations:
            - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
            - {key: kubernetes.azure.com/scalesetpriority, operator: Exists, effect: NoSchedule}
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference:
                    matchExpressions:
                      - {key: cloud.google.com/gke-spot, operator: In, values: ["true"]}
                - weight: 100
                  preference:
                    matchExpressions:
                      - {key: eks.amazonaws.com/capacityType, operator: In, values: [SPOT]}
                - weight: 100
                  preference:
                    matchExpressions:
                      - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
                - weight: 100
                  preference:
                    matchExpressions:
                      - {key: kubernetes.azure.com/scalesetpriority, operator: In, values: [spot]}
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray-worker
              image: faultsearch:cpu
              envFrom:
                - configMapRef: {name: faultsearch}
                - secretRef: {name: faultsearch-s3, optional: true}
              resources:
                requests: {cpu: 4, memory: 8Gi}
                limits: {cpu: 4, memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
