# The five networks of the RBSO-MRFO paper, at its budget, on the table that it used.
# Unlike the paper, this tests on the last fifth of each recording and removes no outliers.
dataset: ../datasets/cwru-features.yaml
models: [mlp, lstm, gru-tcn, cnn-bilstm, transformer-lstm]
optimizers: [rbso-mrfo, fox]
population: 14
generations: 12
training: {early_stopping: false}
