apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
images:
  - name: faultsearch
    newName: faultsearch # where you pushed the image
    newTag: cuda
patches:
  - path: gpus.yaml
    target: {kind: RayCluster}
replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
