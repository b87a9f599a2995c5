# Bensaoucha and others (2025): five preset networks against one that a Gaussian process finds.
dataset: ../../datasets/papers/cwru-drive-end.yaml
models:
  - {name: narrow, model: lbfgs-mlp, optimizers: [], untuned: {layers: 1, units_1: 10}}
  - {name: medium, model: lbfgs-mlp, optimizers: [], untuned: {layers: 1, units_1: 25}}
  - {name: wide, model: lbfgs-mlp, optimizers: [], untuned: {layers: 1, units_1: 100}}
  - {name: bilayered, model: lbfgs-mlp, optimizers: [], untuned: {layers: 2}}
  - {name: trilayered, model: lbfgs-mlp, optimizers: [], untuned: {layers: 3}}
  - lbfgs-mlp
optimizers: [bayes]
baseline_competes: false
refit: false
metric: accuracy
population: 1
trials: 30
repeats: 5
split: {test: 0.3, folds: 5}
training: {scaling: minmax, rungs: false}

quick: {repeats: 1}

variants:
  paper:
    protocol: paper
    # It takes the first 120,000 samples of each file, though the healthy ones are at 48 kHz.
    recipe.recordings: {rate: 12000, resample: false}
  strict: {}
