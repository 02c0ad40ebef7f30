base: auto_avsr_av.yaml
model:
  frontends: {video: null}
  stream_encoders: {video: null}
  fusion: null
