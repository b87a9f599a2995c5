# Keys do not belong here: they come from the Secret `faultsearch-s3`, or from the pods' own role.
apiVersion: v1
kind: ConfigMap
metadata:
  name: faultsearch
data:
  FAULTSEARCH_STORE: s3://faultsearch
  RAY_USAGE_STATS_ENABLED: "0"
  # AWS_ENDPOINT_URL: http://seaweedfs.storage:8333
