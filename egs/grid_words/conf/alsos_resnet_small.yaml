# A scaled-down alsos_resnet, for training on a CPU.
base: mstcn_small
model:
  frontends:
    video:
      name: alsos
      topology: before
      stride: 2
      channels: [16]
      pools: [2]
      widths: [16, 64, 128]
      blocks: [1, 1, 1]
