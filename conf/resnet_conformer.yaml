# ResNet-18 and one conformer per stream, with hybrid CTC/attention (Ma et al., 2021). It is sized
# for training on all of GRID with a GPU.
tokens: {kind: word}
video: {region: [88, 88], size: [88, 88], normalise: null}
audio: {kind: logmel, bins: 80}

model:
  frontends:
    video:
      name: resnet3d
      widths: [64, 128, 256, 512]
      blocks: [2, 2, 2, 2]
      kernel: [5, 7, 7]
      pool: 3
      activation: silu
    audio: {name: conv_subsampling, channels: 256, dim: 256}
  stream_encoders:
    video: &conformer {name: conformer, dim: 256, heads: 4, layers: 6, feedforward: 1024}
    audio: *conformer
  fusion: {name: concat, hidden: 1024, dim: 256}
  encoder: null
  heads:
    ctc: {name: ctc}
    decoder: {name: transformer_decoder, heads: 4, layers: 3, feedforward: 1024, weight: 0.5}
    frames: {name: frame_classifier}
    early_frames: null
    video_frames: {name: frame_classifier, reads: video, weight: 0.25}
    audio_frames: {name: frame_classifier, reads: audio, weight: 0.25}

augment:
  splice: 0.3
  stutter: 0.03
  shift: 4
  zoom: 0.04
  flip: true
  babble: 0.7
  snr: [-8, 15]
  frequency_mask: 0.2

train: {epochs: 32, batch_size: 32, optimizer: muon, learning_rate: 2e-3, weight_decay: 0.1}
search: {beam: 8, ctc_weight: 0.5, precision: auto}
