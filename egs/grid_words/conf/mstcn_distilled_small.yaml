# A scaled-down mstcn_distilled, for training on a CPU.
base: mstcn_small
train:
  distil: {teacher: mstcn_small}
