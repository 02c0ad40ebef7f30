base: av_hubert_base
tokens: {kind: character, size: null}
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
  fusion: {width: 16}
  encoder: {dim: 32, heads: 2, layers: 2, feedforward: 48, position_kernel: 4, dropout: 0}
  heads:
    ctc: {name: ctc}
    decoder: {heads: 2, layers: 1, feedforward: 48, dropout: 0}
    units: {name: masked_units, units: 6, dim: 8}
search: {beam: 4}
