# The second step of the LRS demo: the teacher pseudo-labels the untranscribed clips from their
# audio, and training continues with them.
base: demo_lrs_teacher
train:
  epochs: 2
  learning_rate: 4e-3
  curriculum: []
  average: 2
  init: demo_lrs_teacher
  pseudo_labels: {teacher: demo_lrs_teacher, streams: a, confidence: 0}
lm:
  model: {name: transformer, dim: 32, heads: 2, layers: 1, feedforward: 64}
  batch_size: 8
  learning_rate: 1e-2
search: {beam: 4}
