# A scaled-down alsos_alternating, for training on a CPU.
base: alsos_resnet_small
model:
  frontends:
    video: {topology: alternating, widths: [16, 32, 96]}
