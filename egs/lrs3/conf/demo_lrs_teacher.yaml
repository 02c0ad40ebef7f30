# The first step of the LRS demo: a tiny model with word-piece tokens, trained on short clips first.
tokens: {kind: sentencepiece, size: 48}
video: {region: [48, 58], size: [24, 32], normalise: null}
audio: {kind: logmel, bins: 40}

model:
  frontends:
    video: {name: frame_cnn}
    audio: {name: conv_subsampling, maps: []}
  fusion: {name: gated_sum}
  encoder: {name: bilstm, layers: 1}
  heads:
    ctc: {name: ctc}
    frames: {name: frame_classifier}

augment: {shift: 1, babble: 0.5, snr: [-5, 15]}

train:
  epochs: 6
  batch_frames: 160
  curriculum: [{epochs: 5, max_frames: 100}]
  learning_rate: 8e-3
search: {precision: fp32}
