# From raw CWRU recordings to a score on bearings that training has never seen.
dataset: ../datasets/cwru.yaml
models: [mlp, lstm]
optimizers: [rbso-mrfo]
population: 14
trials: 56
