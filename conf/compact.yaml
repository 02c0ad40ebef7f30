# The default config: basic with higher-resolution crops, and with augmentation that helps on unseen
# speakers.
base: basic
video: {region: [48, 57], size: [48, 57]}

model:
  frontends:
    video: {channels: [32, 64, 64], strides: [3, 2, 2], dropout: 0.1}
  encoder: {dropout: 0.1}
  heads:
    phonemes: {name: phoneme_ctc}

augment:
  excerpts: 0.7
  trim: 0.75
  disguise: 0.35
  balance: 0.4
  stutter: 0
  shift: 1
  zoom: 0.02
  babble: 0.4
  speaker: 0.12
  snr: [-8, 20]

train: {epochs: auto, auto_epochs: 42, settle: 0.3, batch_size: 16, learning_rate: 1e-2}
