# lrs_video with more data: lrs_audio is trained first, and pseudo-labels the untranscribed videos.
base: lrs_video
train:
  pseudo_labels: {teacher: lrs_audio, confidence: 0}
