# The design of petridis2018, scaled down like tm_ctc_grid.
base: tm_ctc_grid
audio: {pitch: true}
model:
  stream_encoders:
    video: &bilstm {name: bilstm, hidden: 64, layers: 1}
    audio: *bilstm
  fusion: {name: side_by_side}
  encoder: {name: bilstm, hidden: 96, layers: 1}
  heads:
    decoder: {name: recurrent_decoder, dim: 96, attention_dim: 64}
augment: {excerpts: 0}  # a decoder must learn whole sentences
train: {auto_epochs: 24, batch_size: 8}
lm:
  model: {name: lstm, dim: 64, layers: 1}
search: {beam: 8, ctc_weight: 0.5}
