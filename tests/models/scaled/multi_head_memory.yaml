base: multi_head_memory
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
    audio: {channels: 16, dim: 16}
  fusion: {slots: 12, heads: 2, bridge: 1}
  encoder: {dim: 36, layers: 1, dropout: 0}
