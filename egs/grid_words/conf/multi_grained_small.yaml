# A scaled-down multi_grained, for training on a CPU.
base: mstcn_small
model:
  frontends:
    video:
      name: multi_grained
      widths: [16, 32, 64]
      blocks: [1, 1, 1]
      dense_layers: 1
      growth: 8
      hidden: 48
  encoder: null
