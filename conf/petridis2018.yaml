# Hybrid CTC/attention with early fusion and a recurrent language model (Petridis et al., 2018).
tokens: {kind: character, size: 40}
audio: {kind: logmel, pitch: true}

model:
  frontends:
    video: {name: resnet3d, activation: relu}
    audio: {name: stacked_frames}
  stream_encoders:
    video: &bilstm {name: bilstm, hidden: 320}
    audio: *bilstm
  fusion: {name: side_by_side}
  encoder: *bilstm
  heads:
    ctc: {name: ctc, weight: 0.2}
    decoder: {name: recurrent_decoder, dim: 320, weight: 0.8}

augment: {shift: 4, flip: true, babble: 0.75, snr: [0, 10]}
train: {epochs: 20, batch_size: 10, optimizer: adamw, learning_rate: 3e-4}
lm:
  model: {name: lstm, dim: 650, layers: 2}
search: {beam: 20, ctc_weight: 0.1, lm_weight: 0.4}
