base: lfmmi_tdnn
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1]}
  stream_encoders:
    video: &small {dim: 24, bottleneck: 8, dilations: [1], dropout: 0}
    audio: *small
  fusion: {hidden: 8, layers: 1}
  encoder: {dim: 32, bottleneck: 16, dilations: [1, 2], dropout: 0}
search: {beam: 4}
