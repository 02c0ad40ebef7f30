# AV-HuBERT Large (Shi et al., 2022).
base: av_hubert_base
model:
  fusion: {width: 1024}
  encoder: {dim: 1024, heads: 16, layers: 24, feedforward: 4096}
  heads:
    decoder: {heads: 8, layers: 9, feedforward: 4096}
