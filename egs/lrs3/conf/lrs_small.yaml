# A small model for trying a part of LRS2 or LRS3 without a GPU.
base: resnet_conformer_small
tokens: {kind: sentencepiece, size: 500}
augment: {splice: 0} # word splicing only suits a fixed grammar, such as GRID's
train:
  epochs: 32
  batch_frames: 1600
  max_frames: 600
  curriculum: [{epochs: 4, max_frames: 100}, {epochs: 4, max_frames: 200}]
  average: 5
lm: {batch_tokens: 4000}
