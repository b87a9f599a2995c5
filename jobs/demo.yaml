# What `faultsearch demo` runs: two optimizers tune a small network on the simulated rig.
dataset: ../datasets/rig.yaml
models: [mlp]
optimizers: [rbso-mrfo, fox]
untuned: true
population: 14
trials: 84
