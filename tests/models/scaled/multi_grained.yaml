base: multi_grained
video: {size: [24, 24]}
model:
  frontends:
    video: {widths: [8, 16], blocks: [1, 1], dense_layers: 2, growth: 4, hidden: 8}
  heads:
    local_mi: {name: mutual_information, reads: video, hidden: 8}
    global_mi: {name: mutual_information, scope: global, hidden: 8}
