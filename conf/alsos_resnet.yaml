# Four ALSOS modules in place of the 3D stem, then ResNet-18 and MS-TCN (Tsourounis et al., 2021).
# docs/papers.md says how the widths follow from the paper.
base: mstcn
model:
  frontends:
    video:
      name: alsos
      topology: before
      channels: [8, 16, 32, 64]
      pools: [2, 2, 1, 1]
      pretrained: timm/resnet18.a1_in1k

augment: {mixup: 0, time_mask: 0}

train:
  epochs: 50
  batch_size: 40
  optimizer: adamw
  learning_rate: 3e-4
  weight_decay: 1e-4
  schedule: cosine
