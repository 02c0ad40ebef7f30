crop:
  height: 96
  width: 96
  scale: 1.0
  colour: false
video:
  region:
  - 48
  - 57
  size:
  - 48
  - 57
  normalise: null
landmarks:
  points: 33
audio:
  kind: logmel
  bins: 40
  window: 400
  pitch: false
tokens:
  kind: word
  size: null
  alphabet: null
  phrases: false
model:
  window: null
  frontends:
    video:
      name: frame_cnn
      channels:
      - 32
      - 64
      - 64
      strides:
      - 3
      - 2
      - 2
      dropout: 0.1
      dim: 128
    audio:
      name: conv_subsampling
      maps:
      - 16
      - 32
      channels: 128
      dim: 128
  stream_encoders: {}
  fusion:
    name: gated_sum
    synchronise: 6
  word_boundary: false
  encoder:
    name: bilstm
    dropout: 0.1
    hidden: 128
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
    phonemes:
      name: phoneme_ctc
      reads: output
      weight: 1.0
format: 1
streams:
- v
- a
- av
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
  gpu_batch_frames: 12800
