"""Moved to `pretrained`."""
# ruff: noqa

from avsr.recipe.pretrained import given_tag, is_given, provenance
