# LipNet (Assael et al., 2016), at the size of its PyTorch version.
tokens: {kind: character, alphabet: abcdefghijklmnopqrstuvwxyz}
crop: {height: 64, width: 128, scale: 1.28, colour: true}
video: {region: [64, 128], size: [64, 128]}

model:
  frontends:
    video: {name: stcnn}
  encoder: {name: bigru, hidden: 256, dropout: 0.5, drop_input: false}
  heads:
    ctc: {name: ctc}

augment: {splice: 0.5, trim: 0.85, stutter: 0.05, shift: 2.5, zoom: 0.06, flip: true}
# AdamW is used because Muon makes a CPU step 50% slower on the first GRU's 768 x 3072 matrices.
train: {epochs: 100, batch_size: 8, optimizer: adamw, learning_rate: 3e-4}
