# SpotFast, and a transformer with a product-key memory (Wiriyathammabhum, 2020).
base: resnet34_bilstm
model:
  frontends:
    video: {name: spotfast}
  encoder: {name: transformer, memory_keys: 168}
  heads:
    word: {smoothing: 0.1}
