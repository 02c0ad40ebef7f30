# Trains `few`, then distils its audio-only outputs into a video-only model. Untranscribed clips are
# used too.
base: few
augment: {splice: 0.4}
train:
  streams: [v]
  epochs: 20
  init: few
  distil: {teacher: few, streams: a}
