"""Moved to `landmarks`."""

from avsr.recipe.landmarks import points_folder

__all__ = ["points_folder"]
