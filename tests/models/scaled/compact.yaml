base: basic  # compact's parts; its disguises would slow the learning of the toy language
video: {size: [16, 16]}
audio: {bins: 16}
model:
  frontends:
    video: {channels: [8, 16], strides: [2, 2], dim: 32, dropout: 0}
    audio: {channels: 32, dim: 32}
  encoder: {hidden: 24, dropout: 0}
