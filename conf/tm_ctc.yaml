# TM-CTC (Afouras et al., 2018): one transformer per stream, and a third over their concatenation.
# It differs from the paper in four ways. The layers are pre-norm. Strided convolutions, rather than
# frame stacking, reduce the spectrogram to 25 frames per second. An MLP follows the concatenation.
# The ResNet is trained end to end, without pretraining on single words.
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
