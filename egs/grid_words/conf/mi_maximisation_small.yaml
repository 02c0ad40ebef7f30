# A scaled-down mi_maximisation, for training on a CPU.
base: resnet34_bilstm_small
model:
  heads:
    local_mi: {name: mutual_information, reads: video, hidden: 64}
    global_mi: {name: mutual_information, scope: global, hidden: 64}
