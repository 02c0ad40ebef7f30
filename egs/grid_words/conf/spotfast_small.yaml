# A scaled-down spotfast, for training on a CPU.
base: mstcn_small
model:
  frontends:
    video: {name: spotfast, widths: [16, 32, 48], blocks: [1, 1, 1], window: 11, reduction: 4}
  encoder: {name: transformer, dim: 128, heads: 4, layers: 2, feedforward: 256, memory_keys: 16}
