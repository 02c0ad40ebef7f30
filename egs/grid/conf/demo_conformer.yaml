# A tiny 3D ResNet and conformer with hybrid CTC/attention, for the synthetic demo.
base: resnet_conformer_small
video: {size: [24, 32]}

model:
  frontends:
    video: {widths: [16, 32, 64]}
    audio: {channels: 96, dim: 96}
  fusion: {hidden: 128, dim: 96}
  encoder: {dim: 96, layers: 2, feedforward: 192}
  heads:
    decoder: {feedforward: 192}

train: {epochs: 11, learning_rate: 6e-3}
search: {beam: 4}
