# What `faultsearch demo` runs: two optimizers tune a small network on the simulated rig.
dataset: ../datasets/rig.yaml
# Many bearings, so that the scores say something of new ones, and few rows, so that it is quick.
recipe:
  rig: {bearings_per_class: 48, recordings_per_bearing: 1, window: 6000, features: [impacts]}
split: {test: 0.5}
models: [lstm]
optimizers: [scout, rbso-mrfo]
untuned: true
population: 7
trials: 21
