# resnet_conformer_small with a transducer in the place of its attention decoder. CTC helps the
# encoder to learn.
base: resnet_conformer_small

model:
  heads:
    decoder: null
    transducer: {name: transducer, dim: 64, joiner_dim: 128}
    ctc: {weight: 0.5}

search: {beam: 8}
