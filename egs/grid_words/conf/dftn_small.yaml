# A scaled-down dftn, for training on a CPU.
base: mstcn_small
model:
  frontends:
    video: {name: deformation_flow, widths: [16, 32, 96], blocks: [1, 1, 1], flow_channels: 8}
  encoder: null
  heads:
    word: {name: two_stream_classifier, hidden: 64, pooling: centre, smoothing: 0.1}
    flow: {name: penalty, reads: video.warping_error}
