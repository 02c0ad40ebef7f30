# HLR-Net's design, scaled down for a CPU. With --streams v it is the paper's video-only model. Compared
# with lipnet_grid, it has larger pictures and spends less of its training on preparing for new faces.
base: lipnet_grid
video: {size: [48, 57]}

model:
  frontends:
    video: {name: inception, widths: [8, 12, 16], residual: 1, pool: 1, reduce_pixels: false}
    audio: {name: conv_subsampling, channels: 64, dim: 64}
  fusion: {name: concat, hidden: 256, dim: 256}
  encoder: {attention: 28}

augment: {disguise: 0.15, balance: 0}
train: {auto_epochs: 56}
