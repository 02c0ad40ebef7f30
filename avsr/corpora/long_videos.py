"""Moved to `avsr.corpora.unlabelled`."""

from avsr.corpora.unlabelled import cut_long_videos

__all__ = ["cut_long_videos"]
