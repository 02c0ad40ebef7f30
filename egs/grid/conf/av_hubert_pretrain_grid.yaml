# The first iteration of AV-HuBERT's pretraining, for av_hubert_grid.
base: av_hubert_grid
model:
  heads:
    ctc: null
    phonemes: null
    frames: null
    early_frames: null
    units: {name: masked_units, dim: 64}
augment: {splice: 0, excerpts: 0, speaker: 0}
train: {auto_epochs: 8}
