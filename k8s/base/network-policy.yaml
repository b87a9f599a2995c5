# Whoever reaches Ray's ports can run code. Only this namespace may, and KubeRay's operator, which
# asks the dashboard about jobs.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: faultsearch
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              app.kubernetes.io/component: kuberay-operator
      ports:
        - port: 8265
