# The audio-only model of Auto-AVSR (Ma et al., 2023).
base: auto_avsr_av
model:
  frontends: {video: null}
  stream_encoders: {video: null}
  fusion: null
