# The short training on which RESULTS.md compares the fusion blocks.
base: basic
model:
  frontends:
    audio: {maps: []}
augment: {babble: 0.4, speaker: 0.25, snr: [-10, 15], out_of_step: 0.5}
train: {epochs: 12}
search: {blend: false}
