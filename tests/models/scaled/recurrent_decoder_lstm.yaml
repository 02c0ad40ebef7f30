base: ./transducer.yaml
model:
  heads:
    transducer: null
    decoder: {name: recurrent_decoder, dim: 32, attention_dim: 16, filters: 4, kernel: 7, dropout: 0}
