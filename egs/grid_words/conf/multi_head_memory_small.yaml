# A scaled-down multi_head_memory, for training on a CPU.
base: visual_audio_memory_small
model:
  fusion: {slots: 112, heads: 8, bridge: 0, contrast: 1}
  encoder: {name: mstcn, dim: 192, layers: 2, activation: relu, dropout: 0.1}
