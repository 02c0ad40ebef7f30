# A scaled-down p3d_tcn, for training on a CPU.
base: mstcn_small
model:
  frontends:
    video: {name: p3d, widths: [16, 32, 48], blocks: [1, 1, 1]}
  encoder: {kernels: [3]}
