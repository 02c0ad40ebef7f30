# The default word model, with the short training that a synthetic demo needs.
base: words
train: {epochs: 10, batch_size: 16}
