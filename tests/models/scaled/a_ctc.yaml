base: a_ctc
crop: {height: 24, width: 40}
video: {region: [24, 40], size: [16, 16]}
model:
  frontends:
    video: {channels: [8, 16, 24], dropout: 0}
  encoder: {hidden: 24, dropout: 0}
  heads:
    ctc: {hidden: 24, attention: 16}
