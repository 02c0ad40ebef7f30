# LCANet (Xu et al., 2018): A-CTC with two highway layers before the Bi-GRUs.
base: a_ctc

model:
  encoder: {highway: 2}
