"""Data augmentation, in two steps.

The data loader applies a list of transforms to each example (see `avsr.data.loading`): those of
`splicing` and `timing`, then additive noise, corruptions and time masks. The training device then
applies the one batch transform of `features`.
"""
