base: eg_seq2seq
audio: {bins: 20}
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [4, 8], blocks: [2, 1]}
  stream_encoders: {video: null}
  fusion: {hidden: 8, dim: 24}
  encoder: {hidden: 16, layers: 1, dropout: 0}
  heads:
    ctc: {name: ctc}
    decoder: {dim: 24, attention_dim: 16, dropout: 0}
