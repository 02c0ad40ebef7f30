# Trains `few`, then continues on all clips. Whisper pseudo-labels the untranscribed ones, and `few`
# aligns their words.
base: few
augment: {splice: 0.4}
train:
  epochs: 20
  init: few
  pseudo_labels: {teacher: openai/whisper-tiny, language: en, aligner: few}
