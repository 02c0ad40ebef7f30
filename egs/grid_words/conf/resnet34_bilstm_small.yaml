# A scaled-down resnet34_bilstm, for training on a CPU.
base: mstcn_small
model:
  encoder: {name: bilstm, hidden: 96, dropout: 0.1}
