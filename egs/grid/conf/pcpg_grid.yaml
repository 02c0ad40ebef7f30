# The design of pcpg, scaled down like tm_ctc_grid.
base: tm_ctc_grid
model:
  frontends: {audio: null}
  stream_encoders: {video: null, audio: null}
  fusion: null
  encoder: {name: bigru, dropout: 0.1}
  heads:
    ctc: null
    decoder: {name: pcpg_decoder, dim: 96, layers: 1}
augment: {excerpts: 0}  # a decoder must learn whole sentences
train: {auto_epochs: 14, batch_size: 8}
search: {beam: 4}
