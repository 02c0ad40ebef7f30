# A scaled-down landmarks_only, for training on a CPU.
base: fusionnet_small
model:
  frontends: {video: null}
  fusion: null
