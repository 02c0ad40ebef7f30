base: compact
audio: {kind: spectrogram, window: 160}
model:
  frontends:
    video: null
    audio: {channels: 24, dim: 24}
  fusion: null
  encoder: {hidden: 24, highway: 1, attention: 8, dropout: 0}
