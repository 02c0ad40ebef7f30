# basic with fusion in the decoder: each stream has a BiLSTM, and a small decoder attends to both.
base: basic
model:
  stream_encoders:
    video: {name: bilstm}
    audio: {name: bilstm}
  fusion: {name: side_by_side}
  encoder: null
  heads:
    early_frames: null  # with no encoder after the fusion, it would repeat `frames`
    decoder: {name: dual_decoder, width: 256, dim: 96, layers: 2, feedforward: 192}
search: {blend: false, beam: 4, ctc_weight: 0.5}
