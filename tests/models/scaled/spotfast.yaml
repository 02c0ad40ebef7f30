base: spotfast
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1], window: 7, reduction: 2}
  encoder: {dim: 16, heads: 2, layers: 1, feedforward: 24, memory_keys: 20, dropout: 0}
