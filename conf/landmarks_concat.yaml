# Concatenated video and landmark features: the baseline of Daou et al. (2024).
base: fusionnet
model:
  fusion: {name: side_by_side}
