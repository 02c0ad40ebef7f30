base: compact_wide
video: {size: [16, 16]}
model:
  frontends:
    video: {channels: [8, 16], strides: [2, 2], dim: 32, dropout: 0}
    audio: {maps: [4, 8], dim: 32}
  encoder: {hidden: 24, dropout: 0}
