# HLR-Net on smaller crops, with word tokens and frame-level losses, so that it trains in minutes on
# a CPU.
base: hlr_net
tokens: {kind: word, alphabet: null}
crop: {height: 56, width: 80}
video: {region: [48, 64], size: [24, 32]}

model:
  fusion: {hidden: 256, dim: 256}
  heads:
    frames: {name: frame_classifier}
    early_frames: {name: frame_classifier, reads: fused, weight: 0.5}

train: {epochs: 20, learning_rate: 4e-3}
