# HLR-Net's design, scaled down and trained like lipnet_grid. With --streams v it is the paper's
# video-only model.
base: lipnet_grid

model:
  frontends:
    video: {name: inception, widths: [8, 12, 16], residual: 1, pool: 1, reduce_pixels: false}
    audio: {name: conv_subsampling, channels: 64, dim: 64}
  fusion: {name: concat, hidden: 256, dim: 256}
  encoder: {attention: 28}
