base: compact_landmarks
video: {size: [16, 16]}
model:
  frontends:
    video: {channels: [8, 16], strides: [2, 2], dim: 32, dropout: 0}
    landmarks: {dim: 16}
  encoder: {hidden: 24, dropout: 0}
