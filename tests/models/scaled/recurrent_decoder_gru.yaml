base: recurrent_decoder_lstm.yaml
tokens: {kind: sentencepiece, size: 40}
model:
  heads:
    decoder: {cell: gru, layers: 2}
