base: tm_ctc
crop: {height: 96, width: 96}
video: {region: [88, 88], size: [24, 24]}
audio: {window: 160}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
    audio: {channels: 32, dim: 32}
  stream_encoders:
    video: &small {dim: 32, heads: 2, layers: 1, feedforward: 48, dropout: 0}
    audio: *small
  fusion: {hidden: 48, dim: 32}
  encoder: *small
