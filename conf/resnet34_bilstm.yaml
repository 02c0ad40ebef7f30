# A 3D stem, ResNet-34 and a BiLSTM for isolated words (Stafylakis and Tzimiropoulos, 2017).
tokens: {kind: word, size: 501}

model:
  frontends:
    video: {name: resnet3d, blocks: [3, 4, 6, 3], activation: relu}
  encoder: {name: bilstm, hidden: 256}
  heads:
    word: {name: classifier}

augment: {shift: 4, flip: true}
train: {epochs: 30, batch_size: 32, optimizer: adamw, learning_rate: 3e-4, weight_decay: 0.01}
