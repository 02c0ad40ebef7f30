# One generation of self-distillation of MS-TCN (Ma et al., 2021). The teacher is trained first.
base: mstcn
train:
  distil: {teacher: mstcn}
