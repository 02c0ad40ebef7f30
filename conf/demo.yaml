# The default model, with the short training that the synthetic demo needs.
base: compact
train: {epochs: 14}
