# AV-HuBERT Base (Shi et al., 2022), as it is fine-tuned. Start it from `av_hubert_pretrain`, or
# from an imported checkpoint (see docs/importing.md), with --init.
tokens: {kind: sentencepiece, size: 1000}
audio: {kind: fbank, bins: 26}

model:
  frontends:
    video: {name: resnet3d, activation: prelu}
    audio: {name: stacked_frames}
  fusion: {name: projected_concat, width: 768}
  encoder:
    name: transformer
    dim: 768
    heads: 12
    layers: 12
    feedforward: 3072
    activation: gelu
    position_kernel: 128
  heads:
    decoder: {name: transformer_decoder, heads: 4, layers: 6, feedforward: 3072, positions: fairseq}

augment: {shift: 4, flip: true, babble: 0.25, snr: [0, 0]}

train:
  epochs: 40
  batch_frames: 1000
  accumulate: 8
  optimizer: adamw
  learning_rate: 1e-3
  warmup: 0.33
  betas: [0.9, 0.98]
  weight_decay: 0.01
  gradient_clip: 10
search: {beam: 50, length_normalised: true}
