# A scaled-down alsos_only, for training on a CPU.
base: mstcn_small
model:
  frontends:
    video: {name: alsos, topology: only, stride: 2, channels: [16, 16, 48, 96], pools: [2, 2, 2, 1]}
