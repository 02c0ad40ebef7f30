# A TDNN for each stream, gated fusion and a third TDNN, trained with LF-MMI (Yu et al., 2020).
tokens: {kind: character, size: 40}
audio: {kind: logmel, bins: 40}

model:
  frontends:
    video: {name: resnet3d, activation: relu}
    audio: {name: stacked_frames}
  stream_encoders:
    video: {name: tdnn}
    audio: {name: tdnn}
  fusion: {name: audio_visual_gated, hidden: 256}
  encoder: {name: tdnn}
  heads:
    mmi: {name: lf_mmi, ctc_weight: 0.1}
    frames: {name: frame_classifier, weight: 0.1}  # Kaldi's cross-entropy regularisation

augment: {shift: 4, flip: true, speaker: 0.5}
train: {epochs: 20, batch_size: 32, optimizer: adamw, learning_rate: 1e-3}
lm:
  model: {name: lstm}
search: {beam: 20, lm_weight: 1}  # the outputs hold no language model of their own
