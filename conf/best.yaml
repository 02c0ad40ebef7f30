# The best reading of new faces on a CPU: compact with the chin, landmarks and more epochs.
base: compact
video: {region: [60, 60], size: [60, 60]}

model:
  frontends:
    video: {channels: [32, 64, 96]}
    landmarks: {name: landmark_motion}
    audio: null
  fusion: {synchronise: 0}

augment: {covered: 0, blurred: 0, turned: 0}  # they teach a model to fall back on the sound
train: {auto_epochs: 64}
