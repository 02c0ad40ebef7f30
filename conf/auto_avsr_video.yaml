# Auto-AVSR (Ma et al., 2023), from lips alone.
base: auto_avsr_av
model:
  frontends: {audio: null}
  stream_encoders: {audio: null}
  fusion: null
