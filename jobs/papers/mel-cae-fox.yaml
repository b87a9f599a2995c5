# Siddique and others (2024): log-Mel images, an autoencoder, and weights found by FOX.
# Its recordings are private, so these are CWRU's four classes. It searches no hyperparameter.
dataset: ../../datasets/papers/cwru-drive-end.yaml
baseline_competes: false
refit: false
repeats: 5
split: {test: 0.2, folds: 1}
training: {batch_size: 32, final_epochs: 30, rungs: false}

quick: {repeats: 1}

variants:
  reduced:
    models:
      - {name: cae-fox, optimizers: []}
      - {name: cae-backprop, model: cae-fox, optimizers: [], untuned: {head: backprop}}
      - {name: cae-fox-linear, model: cae-fox, optimizers: [], untuned: {image: linear}}
      - {name: stft-cnn, optimizers: []}
      - {name: res-cnn-bilstm, optimizers: []}
    variants: &protocols
      paper: {protocol: paper}
      strict: {}

  # Table 1 as it stands: 67 million weights, or 270 MB for each agent.
  full:
    models:
      - name: cae-fox
        optimizers: []
        untuned:
          <<: &full {size: 256, components: 0, hidden: [512, 256, 128], autoencoder_epochs: 10}
          agents: 20
          generations: 100
          bound: 1.5
      - name: cae-backprop
        model: cae-fox
        optimizers: []
        untuned: {<<: *full, head: backprop, generations: 300}
    quick:
      models.0.untuned: &smaller {size: 32, autoencoder_epochs: 3}
      models.1.untuned: *smaller
    variants: *protocols
