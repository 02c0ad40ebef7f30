"""Frontends: a stream's input to one vector a video frame."""
