# The word classifier of Xu et al. (2020): P3D ResNet-50 and a temporal convolutional network.
base: resnet34_bilstm
model:
  frontends:
    video: {name: p3d}
  encoder: {name: mstcn, dim: 512, kernels: [3]}
