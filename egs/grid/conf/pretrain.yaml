# AV-HuBERT's pretraining for the network of `few`, which predicts clusters of audio features in
# masked frames. It needs no transcripts. To use it, name it in train.init.
base: few
model:
  heads:
    ctc: null
    frames: null
    early_frames: null
    units: {name: masked_units, dim: 64}
    early_units: {name: masked_units, dim: 64, reads: fused, weight: 0.5}
augment: {splice: 0, trim: 0, out_of_step: 0, speaker: 0}
train: {epochs: 10, streams: [v, av]}
