# The audio-only form of lrs_av. Its network is that of auto_avsr_audio.
base: lrs_av
model:
  frontends: {video: null}
  stream_encoders: {video: null}
  fusion: null
