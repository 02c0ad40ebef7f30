# TM-CTC (Afouras et al., 2018): a transformer a stream, and a third over their concatenation.
# Unlike the paper: layer norms come before their blocks; convolutions, not stacking, bring the
# spectrogram to 25 frames a second; a perceptron follows the concatenation; and the ResNet trains
# with the rest, where the paper's was trained on single words first.
tokens: {kind: character, size: 40}
crop: {height: 120, width: 120}
video: {region: [112, 112], size: [112, 112]}
audio: {kind: spectrogram, window: 640}

model:
  frontends:
    video: {name: resnet3d, activation: relu}
    audio: {name: conv_subsampling, channels: 512, dim: 512}
  stream_encoders:
    video: {name: transformer}
    audio: {name: transformer}
  fusion: {name: concat, hidden: 1024, dim: 512}
  encoder: {name: transformer}
  heads:
    ctc: {name: ctc}

augment: {stutter: 0.05, shift: 4, flip: true, babble: 0.25, snr: [0, 0]}
train: {epochs: 75, batch_size: 32, optimizer: adamw, learning_rate: 1e-4}
search: {beam: 100}
