base: resnet_conformer_small
video: {size: [16, 20]}
audio: {bins: 16}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
    audio: {channels: 32, dim: 32}
  fusion: {hidden: 48, dim: 32}
  encoder: {dim: 32, heads: 2, layers: 2, feedforward: 48, kernel: 5, dropout: 0}
  heads:
    decoder: {heads: 2, feedforward: 48, dropout: 0}
