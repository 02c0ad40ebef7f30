# basic for about a hundred transcribed clips, with a smaller audio frontend, more word splicing and
# more epochs.
base: basic
model:
  frontends:
    audio: {maps: []}
augment: {splice: 0.6, babble: 0.4, speaker: 0.25, snr: [-10, 15], out_of_step: 0.5}
train: {epochs: 120}
