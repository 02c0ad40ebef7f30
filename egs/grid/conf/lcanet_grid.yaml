# a_ctc_grid with LCANet's two highway layers.
base: a_ctc_grid
model:
  encoder: {highway: 2}
