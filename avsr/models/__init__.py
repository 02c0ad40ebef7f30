"""Neural networks, and their assembly from a config.

Shapes use B for clips (utterances), T for video frames (25 per second), U for tokens and K for the
hypotheses of one clip. Modules pass a `Stream`: a padded tensor `x` of shape (B, T, ...), the
clips' `lengths`, and a (B, T) mask `present`, which is false in padding and where input is missing.
"""
