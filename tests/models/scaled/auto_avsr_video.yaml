base: auto_avsr_av.yaml
model:
  frontends: {audio: null}
  stream_encoders: {audio: null}
  fusion: null
