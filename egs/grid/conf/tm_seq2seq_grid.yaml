# TM-seq2seq's design, scaled down like tm_ctc_grid.
base: tm_ctc_grid
model:
  encoder: null
  heads:
    ctc: null
    early_frames: null
    decoder: {name: transformer_decoder, heads: 4, layers: 2, feedforward: 192}
augment: {excerpts: 0}  # a decoder must learn whole sentences
train: {auto_epochs: 24, batch_size: 8}
search: {beam: 6}
