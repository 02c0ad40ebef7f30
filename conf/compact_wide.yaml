# compact, half as wide again and with a fixed number of epochs: the default for all of GRID on a
# GPU. egs/grid/RESULTS.md has the learning curves behind it.
base: compact

model:
  frontends:
    video: {channels: [48, 96, 96], dim: 192}
    audio: {dim: 192}
  encoder: {hidden: 192}

train: {epochs: 24}
