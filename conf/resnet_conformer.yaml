# ResNet-18 and one conformer per stream, with hybrid CTC/attention (Ma et al., 2021). It is sized
# for training on all of GRID with a GPU.
base: resnet_conformer_small
video: {region: [88, 88], size: [88, 88]}
audio: {bins: 80}

model:
  frontends:
    video:
      widths: [64, 128, 256, 512]
      blocks: [2, 2, 2, 2]
      kernel: [5, 7, 7]
      pool: 3
      activation: silu
    audio: {channels: 256, dim: 256}
  stream_encoders:
    video: &conformer {name: conformer, dim: 256, heads: 4, layers: 6, feedforward: 1024}
    audio: *conformer
  fusion: {hidden: 1024, dim: 256}
  encoder: null
  heads:
    decoder: {layers: 3, feedforward: 1024}
    early_frames: null
    video_frames: {name: frame_classifier, reads: video, weight: 0.25}
    audio_frames: {name: frame_classifier, reads: audio, weight: 0.25}

augment: {shift: 4, flip: true}
train: {batch_size: 32, learning_rate: 2e-3}
search: {precision: auto}
