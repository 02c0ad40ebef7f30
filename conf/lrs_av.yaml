# auto_avsr_av trained from scratch on LRS2 or LRS3, with a length curriculum and a language model.
base: auto_avsr_av
train:
  epochs: 115
  max_frames: 600
  curriculum: [{epochs: 30, max_frames: 100}, {epochs: 10, max_frames: 200}]
lm:
  model: {name: transformer, dim: 512, heads: 8, layers: 6, feedforward: 2048}
  batch_tokens: 8000
