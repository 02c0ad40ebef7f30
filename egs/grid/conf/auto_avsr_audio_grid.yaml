# Auto-AVSR's audio-only design, scaled down: resnet_conformer_small with a ResNet over the waveform.
base: resnet_conformer_small
audio: {kind: waveform}

model:
  frontends:
    video: null
    audio: {name: resnet1d, widths: [32, 32, 64, 128], blocks: [1, 1, 1, 1], stride: 8}
  fusion: null

augment: {frequency_mask: 0}
