base: transducer
video: {size: [16, 20]}
audio: {bins: 16}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
    audio: {channels: 16, dim: 32}
  fusion: {hidden: 32, dim: 32}
  encoder: {dim: 32, heads: 2, layers: 1, feedforward: 64, kernel: 7, dropout: 0}
  heads:
    transducer: {dim: 16, joiner_dim: 32, dropout: 0}
