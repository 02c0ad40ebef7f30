# EG-seq2seq (Xu et al., 2020): a P3D ResNet, speech enhancement from the lips, and a GRU
# encoder-decoder.
tokens: {kind: character, size: 40}
audio: {kind: logmel, bins: 80, window: 640}

model:
  frontends:
    video: {name: p3d}
    audio: {name: stacked_frames}
  stream_encoders:
    video: {name: mstcn, dim: 512, kernels: [3]}
  fusion: {name: enhancement}
  encoder: {name: bigru, hidden: 256}
  heads:
    decoder: {name: recurrent_decoder, cell: gru, dim: 512}
    enhanced: {name: clean_spectrum, reads: fused.enhanced}

augment: {shift: 4, flip: true, babble: 0.25, snr: [-5, 10]}
train: {epochs: 75, batch_size: 32, optimizer: adamw, learning_rate: 1e-4}
search: {beam: 6}
