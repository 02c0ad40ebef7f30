# A-CTC (Xu et al., 2018): LipNet's encoder, and an attention decoder that feeds the CTC loss.
base: lipnet
crop: {height: 50, width: 100, scale: 1.0}
video: {region: [50, 100], size: [50, 100]}

model:
  heads:
    ctc: {name: cascaded_ctc}
