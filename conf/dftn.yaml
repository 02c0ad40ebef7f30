# The deformation-flow two-stream network (Xiao et al., 2020).
base: resnet34_bilstm
model:
  frontends:
    video: {name: deformation_flow}
  encoder: null  # each stream has its Bi-GRU in the head
  heads:
    word: {name: two_stream_classifier}
    flow: {name: penalty, reads: video.warping_error}
