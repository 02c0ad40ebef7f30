# Pretrains on all clips without their transcripts, then fine-tunes on the transcribed ones.
base: few
train: {epochs: 60, init: pretrain}
