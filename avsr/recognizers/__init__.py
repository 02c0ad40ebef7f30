"""Recognizers, which turn audio and video into timed words, and the saved models that they run."""
