# basic, with the short training that the synthetic demo needs.
base: basic
train: {epochs: 12}
