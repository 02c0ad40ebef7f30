base: auto_avsr_av
tokens: {size: 30}
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
    audio: {widths: [8, 16], blocks: [1, 1], stride: 16}
  stream_encoders:
    video: &small {dim: 32, heads: 2, layers: 1, feedforward: 48, kernel: 5, dropout: 0}
    audio: *small
  fusion: {hidden: 48, dim: 32}
  heads:
    decoder: {heads: 2, layers: 1, feedforward: 48, dropout: 0}
