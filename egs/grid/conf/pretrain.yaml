# Self-supervised pretraining of the network of `few`. It predicts clusters of audio features from
# the video, and from both streams at masked frames. It needs no transcripts. To use it, name it in
# train.init.
base: few
model:
  heads:
    ctc: null
    frames: null
    early_frames: null
    units: {name: masked_units}
    early_units: {name: masked_units, reads: fused, weight: 0.5}
augment: {splice: 0, trim: 0, out_of_step: 0, speaker: 0, time_mask: 0.15, time_masks: 5}
train: {epochs: 10, streams: [v, av]}
