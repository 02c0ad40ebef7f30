# A GRU encoder-decoder trained with the pseudo-convolutional policy gradient (Luo et al., 2020).
tokens: {kind: character, size: 40}

model:
  frontends:
    video: {name: resnet3d, activation: relu}
  encoder: {name: bigru, hidden: 256, dropout: 0.5}
  heads:
    decoder: {name: pcpg_decoder}

augment: {shift: 4, flip: true}
train: {epochs: 80, batch_size: 32, optimizer: adamw, learning_rate: 3e-4}
search: {beam: 4}
