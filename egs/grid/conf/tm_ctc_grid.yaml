# TM-CTC's design, with the frontends, word tokens, auxiliary losses and training of compact.
base: compact

model:
  frontends:
    audio: {maps: []}
  stream_encoders:
    video: &transformer {name: transformer, dim: 96, heads: 4, layers: 1, feedforward: 192}
    audio: *transformer
  fusion: {name: concat, hidden: 192, dim: 96}
  encoder: *transformer

augment: {covered: 0, blurred: 0, dropped: 0, turned: 0, muted: 0, out_of_step: 0}
train: {auto_epochs: 36, learning_rate: 6e-3}
search: {blend: false}
