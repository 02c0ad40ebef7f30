# ResNet-18 and MS-TCN with a multi-head visual-audio memory (Kim et al., 2022).
base: visual_audio_memory
model:
  fusion: {slots: 112, heads: 8, bridge: 0, contrast: 1}
  encoder: {name: mstcn}
