# "Enhanced Rotating Machinery Fault Diagnosis Using Hybrid RBSO-MRFO Adaptive Transformer-LSTM for
# Binary and Multi-Class Classification". Each task runs under the paper's protocol and under ours.
models:
  - {name: mlp, optimizers: [rbso-mrfo]}
  - {name: lstm, optimizers: [rbso-mrfo]}
  - {name: gru-tcn, optimizers: [rbso-mrfo]}
  - {name: cnn-bilstm, optimizers: [rbso-mrfo]}
  - transformer-lstm  # with each half of the optimizer too, for the ablation
optimizers: [rbso-mrfo, rbso, mrfo]
untuned: true
baseline_competes: false
refit: false
population: 14
generations: 12
repeats: 5
training: {scaling: minmax, early_stopping: false}

quick:
  population: 3
  generations: 2
  repeats: 1
  training: {epochs: 1, final_epochs: 4}

variants:
  cwru:
    dataset: ../../datasets/cwru-features.yaml
    split.leave_out: [outliers]
    quick: {training: {epochs: 2, final_epochs: 15}}
    variants:
      binary:
        recipe.binary: Normal_1
        <<: &binary
          models.0.untuned: {units: 2, dropout: 0.4, lr: 0.001}
          models.1.untuned: {units: 16, dropout: 0.2, lr: 0.001}
          models.2.untuned: {units: 8, filters: 2, dropout: 0.9, lr: 0.06}
          models.3.untuned: {units: 8, filters: 16, dropout: 0.2, lr: 0.08}
          models.4.untuned: {heads: 1, key_dim: 4, ffn_units: 16, units: 8, dropout: 0.9}
        variants: &protocols
          paper: {protocol: paper}
          strict: {}
      multi: {variants: *protocols}

  mafaulda:
    dataset: ../../datasets/papers/mafaulda-block-means.yaml
    split.test: 0.25
    # Enough to show that the path works, since an epoch takes ten to twenty times as long here.
    quick: &barely
      {population: 1, generations: 1, training.final_epochs: 1, models.4.optimizers: [rbso-mrfo]}
    variants:
      binary:
        recipe.binary: normal
        <<: *binary
        variants: &convolved
          # Our inference of the paper's "FFT" step: it gives just its 8,424 test rows.
          paper: {protocol: paper, recipe.tables.self_convolved: true}
          strict: {}
      multi: {variants: *convolved}

  # The paper's turning-machine table is not public. This is for your own copy.
  tmfd:
    dataset: ../../datasets/tmfd.yaml
    split.leave_out: [incomplete, duplicates]
    variants:
      binary:
        recipe.table: {label: fault, drop: [fault_type]}
        <<: *binary
        variants: *protocols
      multi: {variants: *protocols}

  # A public table of the same shape. It is synthetic.
  ai4i:
    dataset: ../../datasets/ai4i.yaml
    split.leave_out: [incomplete, duplicates]
    quick: *barely
    variants:
      binary: {<<: *binary, variants: *protocols}
      multi:
        recipe.table: {label: kind, flags: [TWF, HDF, PWF, OSF], drop: [Machine failure, RNF]}
        variants: *protocols

  # The paper's main claim, against more rivals than its own halves, at equal numbers of trials.
  optimizers:
    dataset: ../../datasets/cwru-features.yaml
    split.leave_out: [outliers]
    protocol: paper
    models: [mlp, transformer-lstm]
    optimizers: [rbso-mrfo, rbso, mrfo, fox, random, scout]
    untuned: false
    trials: 168
    repeats: 10
    quick: {models: [mlp], population: 14, trials: 168, repeats: 3, training: {epochs: 6, final_epochs: 50}}
