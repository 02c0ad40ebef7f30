# Auto-AVSR (Ma et al., 2023), from sound alone.
base: auto_avsr_av
model:
  frontends: {video: null}
  stream_encoders: {video: null}
  fusion: null
