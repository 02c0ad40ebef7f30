base: hlr_net
crop: {height: 24, width: 40}
video: {region: [24, 40], size: [16, 16]}
audio: {bins: 16, pitch: true}
model:
  frontends:
    video: {widths: [4, 8], residual: 1, pool: 1}
    audio: {channels: 24, dim: 24}
  fusion: {hidden: 32, dim: 32}
  encoder: {hidden: 24, attention: 8, dropout: 0}
