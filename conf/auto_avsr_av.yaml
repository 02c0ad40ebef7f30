# The audio-visual model of Auto-AVSR (Ma et al., 2023). docs/importing.md explains how to import
# its checkpoints.
tokens: {kind: sentencepiece, size: 5049}
audio: {kind: waveform}

model:
  frontends:
    video: {name: resnet3d}
    audio: {name: resnet1d}
  stream_encoders:
    video: &conformer {name: conformer, dim: 768, heads: 12, layers: 12, feedforward: 3072}
    audio: *conformer
  fusion: {name: concat, hidden: 8192, dim: 768, norm: batch}
  heads:
    ctc: {name: ctc, weight: 0.1}
    decoder: {name: transformer_decoder, heads: 12, layers: 6, feedforward: 3072, weight: 0.9}

# Babble is added to 85% of the clips, and each stream gets one time mask per second.
augment: {shift: 4, babble: 0.85, snr: [-5, 20], time_mask_seconds: 0.4}

train:
  epochs: 75
  batch_frames: 1600
  accumulate: 32 # the authors trained on 32 GPUs
  optimizer: adamw
  learning_rate: 1e-3
  warmup: 0.067 # five epochs
  schedule: cosine
  betas: [0.9, 0.98]
  weight_decay: 0.03
  gradient_clip: 10
  average: 10
search: {beam: 40, pre_beam: 60, ctc_weight: 0.1, lm_in_pre_beam: false}
