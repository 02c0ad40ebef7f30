# HLR-Net (Sarhan et al., 2021). The paper's model is video-only; --streams v removes the audio
# frontend and the fusion.
tokens: {kind: character, alphabet: abcdefghijklmnopqrstuvwxyz}
crop: {height: 50, width: 100, colour: true}
video: {region: [50, 100], size: [50, 100]}
audio: {kind: logmel, bins: 40}

model:
  frontends:
    video: {name: inception}
    audio: {name: conv_subsampling, channels: 64, dim: 64}
  fusion: {name: concat, hidden: 128, dim: 768}
  encoder: {name: bigru, hidden: 256, attention: 28}
  heads:
    ctc: {name: ctc}

augment:
  splice: 0.5
  trim: 0.85
  stutter: 0.05
  shift: 2.5
  zoom: 0.06
  flip: true
  babble: 0.7
  snr: [-8, 15]
  frequency_mask: 0.2

train: {epochs: 40, batch_size: 8, optimizer: muon, learning_rate: 2e-3}
search: {spelling: true, batch_frames: 600}  # the first block needs 1 MB per frame
