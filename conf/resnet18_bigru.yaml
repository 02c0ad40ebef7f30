# ResNet-18 with squeeze-and-excitation and a Bi-GRU, trained with mixup, label smoothing, a cosine
# schedule and word boundaries (Feng et al., 2020).
base: resnet34_bilstm
model:
  frontends:
    video: {blocks: [2, 2, 2, 2], squeeze: 16}
  word_boundary: true
  encoder: {name: bigru, hidden: 1024, layers: 3, dropout: 0.2}
  heads:
    word: {smoothing: 0.1}
augment: {mixup: 0.2}
train: {epochs: 80, schedule: cosine}
