"""Streams to timed words, and the saved models that do it."""
