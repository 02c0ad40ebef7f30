# The default model for isolated words, small enough to train on a laptop. It expects the word in
# the middle of the clip.
tokens: {kind: word}
video: {region: [48, 58], size: [32, 40], normalise: null}

model:
  window: 17
  frontends:
    video: {name: frame_cnn}
  encoder: {name: mstcn, dim: 192, layers: 2, activation: relu, dropout: 0.1}
  heads:
    word: {name: classifier, pooling: centre, smoothing: 0.1}

augment: {stutter: 0.03, shift: 1.5, zoom: 0.04, flip: true}
train: {epochs: 16, batch_size: 32, optimizer: muon, learning_rate: 6e-3, weight_decay: 0.1}
search: {precision: fp32}
