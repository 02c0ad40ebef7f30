base: a_ctc
video: {size: [16, 32]}
model:
  frontends:
    video: {channels: [8, 16, 24], dropout: 0}
  encoder: {hidden: 24, dropout: 0}
  heads:
    ctc: {hidden: 24, attention: 16}
