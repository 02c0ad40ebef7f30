# lrs_av from sound alone: the network of auto_avsr_audio.
base: lrs_av
model:
  frontends: {video: null}
  stream_encoders: {video: null}
  fusion: null
