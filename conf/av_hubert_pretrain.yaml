# The first iteration of AV-HuBERT Base's pretraining, which predicts clusters of MFCCs in masked
# frames. It needs no transcripts. docs/few_labels.md shows how to run the later iterations.
base: av_hubert_base
model:
  heads:
    decoder: null
    units: {name: masked_units, units: 100, dim: 256}
train: {epochs: 300, accumulate: 32, learning_rate: 2e-3, warmup: 0.08}
