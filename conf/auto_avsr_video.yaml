# The video-only model of Auto-AVSR (Ma et al., 2023).
base: auto_avsr_av
model:
  frontends: {audio: null}
  stream_encoders: {audio: null}
  fusion: null
