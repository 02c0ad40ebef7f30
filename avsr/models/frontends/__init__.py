"""Frontends, which turn a stream's input into one feature vector per video frame."""
