# HLR-Net at the paper's size, for a short training on part of GRID. It has the word tokens, auxiliary
# losses and augmentation of compact, with which it needs far fewer epochs than hlr_net.
base: lipnet_grid
crop: {height: 50, width: 100, colour: true}
video: {region: [50, 100], size: [50, 100]}

model:
  frontends:
    video: {name: inception}
  encoder: {hidden: 256, attention: 28}

train: {epochs: 18, batch_size: 8, learning_rate: 4e-3}
search: {batch_frames: 600}  # the first block needs 1 MB per frame
