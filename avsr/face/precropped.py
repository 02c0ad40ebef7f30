"""Moved to `avsr.face.clip`."""

from avsr.face.clip import read_precropped

__all__ = ["read_precropped"]
