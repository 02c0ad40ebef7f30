# A scaled-down dctcn, for training on a CPU.
base: mstcn_small
model:
  encoder: {name: dctcn, blocks: 2, growth: 48, transition: 96, activation: relu, dropout: 0.1}
