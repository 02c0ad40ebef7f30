# A video-only form of compact for unseen speakers. It adds the chin to the crop, a landmark stream
# and more epochs.
base: compact
video: {region: [60, 60], size: [60, 60]}

model:
  frontends:
    video: {channels: [32, 64, 96]}
    landmarks: {name: landmark_motion}
    audio: null
  fusion: {synchronise: 0}

augment: {covered: 0, blurred: 0, turned: 0}  # these only help a model that has audio
train: {auto_epochs: 64}
