# lipnet_grid with A-CTC's attention decoder before the CTC loss.
base: lipnet_grid
model:
  heads:
    ctc: {name: cascaded_ctc, hidden: 64, attention: 32}
