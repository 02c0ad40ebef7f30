"""Moved to `avsr.corpora.custom.comparison`."""

from avsr.corpora.custom.comparison import SAME_FACE, SIMILAR_FACE, SpeakerFaces

__all__ = ["SAME_FACE", "SIMILAR_FACE", "SpeakerFaces"]
