# resnet_conformer_small with a transducer instead of its attention decoder. CTC is kept as an
# auxiliary loss.
base: resnet_conformer_small

model:
  heads:
    decoder: null
    transducer: {name: transducer, dim: 64, joiner_dim: 128}
    ctc: {weight: 0.5}

search: {beam: 8}
