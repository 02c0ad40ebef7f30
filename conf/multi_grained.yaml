# A 2D ResNet-34, a 3D DenseNet and a bidirectional convolutional LSTM (Wang, 2019).
base: resnet34_bilstm
model:
  frontends:
    video: {name: multi_grained}
  encoder: null
