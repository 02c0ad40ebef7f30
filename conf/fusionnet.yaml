# Video and landmark streams fused by cross-attention (Daou et al., 2024), for the 100 words of
# LRW-AR.
base: mstcn
tokens: {size: 101}
video: {region: [96, 96], size: [96, 96]}
landmarks: {points: 33}

model:
  frontends:
    video: {activation: relu}
    landmarks: {name: landmark_graph}
  fusion: {name: fusionnet, heads: 8}

# The paper names no other augmentation, and no warm-up.
augment: {variable_length: true, shift: 0, flip: false, mixup: 0, time_mask: 0}
train: {epochs: 2000, batch_size: 32, learning_rate: 3e-4, schedule: cosine, warmup: 0}
