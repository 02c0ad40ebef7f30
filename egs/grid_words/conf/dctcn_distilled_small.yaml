# A scaled-down dctcn_distilled, for training on a CPU.
base: dctcn_small
train:
  distil: {teacher: dctcn_small}
