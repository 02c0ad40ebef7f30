# The design of lfmmi_tdnn, scaled down like tm_ctc_grid.
base: tm_ctc_grid
model:
  stream_encoders:
    video: &tdnn {name: tdnn, dim: 128, bottleneck: 48, dilations: [1, 1]}
    audio: *tdnn
  fusion: {name: audio_visual_gated, layers: 1}
  encoder: {name: tdnn, dim: 128, bottleneck: 48, dilations: [1, 2, 3]}
  heads:
    ctc: {name: lf_mmi}
