# The design of resnet_conformer, small enough to train on two cores.
tokens: {kind: word}
video: {region: [48, 58], size: [32, 40], normalise: null}
audio: {kind: logmel, bins: 40}

model:
  frontends:
    video:
      name: resnet3d
      widths: [32, 64, 128]
      blocks: [1, 1, 1]
      kernel: [5, 5, 5]
      pool: 2
      activation: relu
    audio: {name: conv_subsampling}
  fusion: {name: concat, hidden: 256, dim: 128}
  encoder: {name: conformer, dim: 128, heads: 4, layers: 3, feedforward: 256, kernel: 15}
  heads:
    ctc: {name: ctc}
    decoder: {name: transformer_decoder, heads: 4, layers: 1, feedforward: 256, weight: 0.5}
    frames: {name: frame_classifier}
    early_frames: {name: frame_classifier, reads: encoder.1, weight: 0.5}

augment:
  splice: 0.3
  stutter: 0.03
  shift: 1.5
  zoom: 0.04
  babble: 0.7
  snr: [-8, 15]
  frequency_mask: 0.2

train: {epochs: 20, batch_size: 8, optimizer: muon, learning_rate: 4e-3, weight_decay: 0.1}
search: {beam: 8, ctc_weight: 0.5, precision: fp32}
