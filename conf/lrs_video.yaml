# lrs_av from lips alone: the network of auto_avsr_video.
base: lrs_av
model:
  frontends: {audio: null}
  stream_encoders: {audio: null}
  fusion: null
