# AV-HuBERT's design, scaled down like tm_ctc_grid, and fine-tuned with CTC. For a pretrained start,
# add --init av_hubert_pretrain_grid.
base: tm_ctc_grid
audio: {kind: fbank, bins: 26}
model:
  frontends:
    audio: {name: stacked_frames}
  stream_encoders: {video: null, audio: null}
  fusion: {name: projected_concat, width: 96}
  encoder: {layers: 2, activation: gelu, position_kernel: 16}
  heads:
    early_frames: {reads: encoder.1}
