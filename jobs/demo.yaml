# What `faultsearch demo` runs: two optimizers tune a small network on the simulated rig.
dataset: ../datasets/rig.yaml
models: [mlp]
optimizers: [scout, rbso-mrfo]
untuned: true
population: 14
trials: 84
