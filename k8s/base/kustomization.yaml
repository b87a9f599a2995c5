apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: faultsearch
resources:
  - namespace.yaml
  - settings.yaml
  - network-policy.yaml
  - raycluster.yaml
  - rayjob.yaml
replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
        options: {create: true}
