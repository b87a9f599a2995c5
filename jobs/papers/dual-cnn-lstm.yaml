# Parihar and Shivhare: a network of two branches, against three rivals. It searches no
# hyperparameter, and does not list its files.
dataset: ../../datasets/papers/cwru-both-ends.yaml
baseline_competes: false
refit: false
repeats: 5
split: {test: 0.15, validation: 0.176, folds: 1}
training: {batch_size: 32, final_epochs: 20, rungs: false}

quick:
  repeats: 1
  recipe.recordings.first_seconds: 3

variants:
  four:
    variants: &models
      network:
        models:
          - {name: dual-cnn-lstm, optimizers: []}
          - {name: wdcnn, optimizers: []}
          - {name: knn, optimizers: []}
          - {name: tree, optimizers: []}
        variants: &protocols
          # It mentions no resampling, though the healthy recordings are at 48 kHz.
          paper: {protocol: paper, recipe.recordings: {rate: 12000, resample: false}}
          strict: {}
      # Apart, since it needs the extra `resnet` and downloads its weights.
      resnet:
        models: [{name: resnet-svm, optimizers: []}]
        variants: *protocols
  ten:
    recipe.recordings.label: condition
    variants: *models
