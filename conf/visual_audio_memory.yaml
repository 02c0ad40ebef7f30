# ResNet-18 and a Bi-GRU, with a memory that recalls audio features from the lips (Kim et al., 2021).
# It needs the sound in training only.
base: resnet34_bilstm
model:
  frontends:
    video: {blocks: [2, 2, 2, 2]}
    audio: {name: conv_subsampling, channels: 256, dim: 512}
  fusion: {name: visual_audio_memory}
  encoder: {name: bigru, hidden: 1024}
  heads:
    memory: {name: penalty, reads: fused.loss}
train: {epochs: 80, streams: [v, av]}
