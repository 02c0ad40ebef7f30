# A scaled-down fusionnet, for training on a CPU.
base: mstcn_small
model:
  frontends:
    landmarks: {name: landmark_graph, channels: [16, 16], dim: 64, heads: 4, feedforward: 128, motion: true}
  fusion: {name: fusionnet, heads: 4}
