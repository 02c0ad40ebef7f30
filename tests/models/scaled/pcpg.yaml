base: pcpg
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
  encoder: {hidden: 16, layers: 1, dropout: 0}
  heads:
    decoder: {dim: 24, layers: 1, dropout: 0}
