# A small model for lips, audio or both, on low-resolution crops. Other configs are based on it.
tokens: {kind: word}
video: {region: [48, 58], size: [32, 40], normalise: null}
audio: {kind: logmel, bins: 40}

model:
  frontends:
    video: {name: frame_cnn}
    audio: {name: conv_subsampling, maps: [16, 32]}
  fusion: {name: gated_sum, synchronise: 6}
  encoder: {name: bilstm}
  heads:
    ctc: {name: ctc}
    frames: {name: frame_classifier}
    early_frames: {name: frame_classifier, reads: fused, weight: 0.5}

augment:
  splice: 0.4
  trim: 0.85
  stutter: 0.03
  shift: 1.5
  zoom: 0.04
  flip: true
  babble: 0.55
  white: 0.05
  speaker: 0.15
  snr: [-8, 10]
  covered: 0.05
  blurred: 0.04
  dropped: 0.04
  turned: 0.03
  muted: 0.04
  out_of_step: 0.25
  frequency_mask: 0.2

train: {epochs: 45, batch_size: 8, optimizer: muon, learning_rate: 6e-3, weight_decay: 0.1}
search: {blend: true, precision: fp32}
