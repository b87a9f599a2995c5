apiVersion: v1
kind: Namespace
metadata:
  name: faultsearch
  labels:
    pod-security.kubernetes.io/enforce: restricted
