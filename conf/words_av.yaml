# The default model for isolated words, for lips, audio or both.
base: words
audio: {kind: logmel, bins: 40}
model:
  frontends:
    audio: {name: conv_subsampling}
  fusion: {name: gated_sum}
augment: {babble: 0.6, white: 0.05, snr: [-10, 15], frequency_mask: 0.2}
