# One generation of self-distillation of DC-TCN (Ma et al., 2022). The teacher is trained first.
base: dctcn
train:
  distil: {teacher: dctcn}
