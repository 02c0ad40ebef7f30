"""Moved to `avsr.face.crop`."""

from avsr.face.crop import MouthTrack as Placement
from avsr.face.crop import crop_tracks as crop_placed
from avsr.face.crop import measure_tracks as measure_placed

__all__ = ["Placement", "crop_placed", "measure_placed"]
