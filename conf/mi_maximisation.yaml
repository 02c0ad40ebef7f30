# ResNet-18 and a Bi-GRU, with local and global mutual information maximisation (Zhao et al., 2020).
base: resnet34_bilstm
model:
  frontends:
    video: {blocks: [2, 2, 2, 2]}
  encoder: {name: bigru, hidden: 1024, layers: 3}
  heads:
    word: {pooling: attention}
    local_mi: {name: mutual_information, reads: video}
    global_mi: {name: mutual_information, scope: global}
