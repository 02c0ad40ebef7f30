# LipNet's design, with the inputs, word tokens, auxiliary losses and training of compact, so that it
# trains in minutes on a CPU.
base: compact
video: {size: [32, 48]}

model:
  frontends:
    video: {name: stcnn, channels: [16, 32, 64], kernels: [5, 3, 3], dropout: 0}
    audio: null
  fusion: null
  encoder: {name: bigru, dropout: 0.1}

augment: {covered: 0, blurred: 0, dropped: 0, turned: 0}  # these only help a model that has audio
train: {learning_rate: 6e-3}
