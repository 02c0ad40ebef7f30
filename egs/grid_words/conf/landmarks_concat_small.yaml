# A scaled-down landmarks_concat, for training on a CPU.
base: fusionnet_small
model:
  fusion: {name: side_by_side}
