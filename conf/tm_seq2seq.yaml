# TM-seq2seq (Afouras et al., 2018): one transformer per stream, and a transformer decoder. It has
# the same differences from the paper as tm_ctc. In addition, the decoder attends to the fused
# streams, whereas the paper's attends to each stream separately in every layer. docs/fusion.md
# shows how to select that decoder.
base: tm_ctc
model:
  encoder: null
  heads:
    ctc: null
    decoder: {name: transformer_decoder, heads: 8, layers: 6, feedforward: 2048}
search: {beam: 6, ctc_weight: 0}
