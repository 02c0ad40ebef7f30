"""Data augmentation, in two steps.

The data loader applies a list of transforms to each example (see `avsr.data.loading`): those of
`splicing` (joining words of several clips) and `timing` (trimming, speed), then additive noise,
corruptions such as occlusion, and time masks. `features` then augments the whole batch on the GPU
(or CPU) that trains, with image transforms and frequency masks.
"""
