base: hlr_net
video: {size: [16, 16]}
audio: {bins: 16, pitch: true}
model:
  frontends:
    video: {widths: [4, 8, 8]}
    audio: {channels: 24, dim: 24}
  fusion: {hidden: 32, dim: 32}
  encoder: {hidden: 24, attention: 8, dropout: 0}
