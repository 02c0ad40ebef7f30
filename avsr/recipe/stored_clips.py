"""Moved to `inference`."""
# ruff: noqa

from avsr.recipe.inference import (
    Recognize as Read,
    batches_by_length,
    recognize_clips as read_stored,
)
