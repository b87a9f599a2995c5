# A cluster that is scaled to zero shows no GPU, so the head tells jobs that there are some.
- op: add
  path: /spec/headGroupSpec/template/spec/containers/0/env
  value:
    - {name: FAULTSEARCH_GPUS_PER_TRIAL, value: "1"}
- op: replace
  path: /spec/headGroupSpec/template/spec/containers/0/image
  value: faultsearch:cuda
- op: replace
  path: /spec/workerGroupSpecs/0/template/spec/containers/0/image
  value: faultsearch:cuda
- op: replace
  path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources
  value:
    requests: {cpu: 3, memory: 12Gi, nvidia.com/gpu: 1}
    limits: {cpu: 3, memory: 12Gi, nvidia.com/gpu: 1}
- op: add
  path: /spec/workerGroupSpecs/0/template/spec/tolerations/-
  value: {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
