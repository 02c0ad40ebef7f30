# A scaled-down visual_audio_memory, for training on a CPU.
base: resnet34_bilstm_small
audio: {kind: logmel, bins: 40}
model:
  frontends:
    audio: {name: conv_subsampling, channels: 64, dim: 64}
  fusion: {name: visual_audio_memory}
  heads:
    memory: {name: penalty, reads: fused.loss}
train: {streams: [v, av]}
