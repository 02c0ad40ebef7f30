# LipNet on smaller crops, with word tokens and frame-level losses, so that it trains in minutes on
# a CPU.
base: lipnet
tokens: {kind: word, alphabet: null}
crop: {height: 56, width: 80, scale: 1.0}
video: {region: [48, 72], size: [32, 48], normalise: null}

model:
  frontends:
    video: {dropout: 0.0}
  encoder: {dropout: 0.15}
  heads:
    frames: {name: frame_classifier}
    early_frames: {name: frame_classifier, reads: fused, weight: 0.5}

train: {epochs: 20, optimizer: muon, learning_rate: 3e-3}
