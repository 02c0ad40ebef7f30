crop:
  height: 96
  width: 96
  scale: 1.0
  colour: false
video:
  region:
  - 48
  - 58
  size:
  - 16
  - 16
  normalise: null
audio:
  kind: logmel
  bins: 16
  window: 400
  pitch: false
tokens:
  kind: word
  size: null
  alphabet: null
model:
  frontends:
    audio:
      name: conv_subsampling
      maps:
      - 16
      - 32
      channels: 32
      dim: 32
  stream_encoders: {}
  fusion: null
  encoder:
    name: bilstm
    hidden: 24
    dropout: 0.0
    layers: 2
    drop_input: true
    highway: 0
    attention: null
  heads:
    ctc:
      name: ctc
      reads: output
      weight: 1.0
    frames:
      name: frame_classifier
      reads: output
      weight: 1.0
      smoothing: 0.1
    early_frames:
      name: frame_classifier
      reads: fused
      weight: 0.5
      smoothing: 0.1
format: 1
streams:
- a
synthetic: false
readers:
- ctc
search:
  grammar: true
  beam: 1
  ctc_weight: 0.3
  pre_beam: null
  lm_weight: 0.3
  length_bonus: 0.0
  max_tokens: null
  nbest: 1
  spelling: false
  blend: true
  precision: fp32
  batch_frames: 2400
