base: dftn
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1], flow_channels: 4}
  heads:
    word: {hidden: 8, layers: 1}
