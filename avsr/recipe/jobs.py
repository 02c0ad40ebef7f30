"""Moved to `decode_jobs`."""
# ruff: noqa

from avsr.recipe.decode_jobs import DecodeOptions
