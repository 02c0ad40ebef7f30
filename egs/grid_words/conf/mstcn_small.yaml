# A scaled-down mstcn, for training on a CPU. Each other small word model changes one part of it.
base: words
model:
  frontends:
    video: {name: resnet3d, widths: [16, 64, 128], blocks: [1, 1, 1], activation: relu}
