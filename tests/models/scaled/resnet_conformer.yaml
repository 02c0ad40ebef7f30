# Also tries PReLU, squeeze-and-excitation and intermediate CTC.
base: resnet_conformer
video: {size: [24, 24]}
audio: {bins: 16}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1], activation: prelu, squeeze: 4}
    audio: {channels: 32, dim: 32}
  stream_encoders:
    video: &small {dim: 32, heads: 2, layers: 1, feedforward: 48, kernel: 5, dropout: 0}
    audio: *small
  fusion: {hidden: 48, dim: 32}
  heads:
    decoder: {heads: 2, layers: 1, feedforward: 48, dropout: 0}
    middle: {name: ctc, reads: video.1, weight: 0.3}
