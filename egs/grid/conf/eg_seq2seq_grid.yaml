# The design of eg_seq2seq, scaled down like tm_ctc_grid.
base: tm_ctc_grid
video: {size: [32, 40]}
model:
  frontends:
    video: {name: p3d, widths: [16, 24, 32], blocks: [1, 1, 1]}
    audio: {name: stacked_frames}
  stream_encoders: {video: null, audio: null}
  fusion: {name: enhancement, hidden: 48, dim: 96}
  encoder: {name: bigru, hidden: 96, layers: 1}
  heads:
    decoder: {name: recurrent_decoder, cell: gru, dim: 96, attention_dim: 64}
    enhanced: {name: clean_spectrum, reads: fused.enhanced}
augment: {excerpts: 0}  # a decoder must learn whole sentences
train: {auto_epochs: 24, batch_size: 8}
search: {beam: 6, ctc_weight: 0.5}
