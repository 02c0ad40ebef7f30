# The video-only form of lrs_av. Its network is that of auto_avsr_video.
base: lrs_av
model:
  frontends: {audio: null}
  stream_encoders: {audio: null}
  fusion: null
