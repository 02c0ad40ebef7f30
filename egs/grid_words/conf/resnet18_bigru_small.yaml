# A scaled-down resnet18_bigru, for training on a CPU.
base: mstcn_small
model:
  frontends:
    video: {squeeze: 8}
  word_boundary: true
  encoder: {name: bigru, hidden: 96, dropout: 0.1}
augment: {mixup: 0.2}
train: {schedule: cosine}
