# ResNet-18 and MS-TCN for isolated words (Martinez et al., 2020), trained as in Ma et al. (2022).
# docs/importing.md explains how to import its checkpoints.
tokens: {kind: word, size: 501}

model:
  frontends:
    video: {name: resnet3d}
  encoder: {name: mstcn}
  heads:
    word: {name: classifier}

augment: {shift: 4, flip: true, variable_length: true, mixup: 0.4, time_mask: 0.5}

train:
  epochs: 80
  batch_size: 32
  optimizer: adamw
  learning_rate: 3e-4
  warmup: 0
  schedule: cosine
  weight_decay: 0.01
