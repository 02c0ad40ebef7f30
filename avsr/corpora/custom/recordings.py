"""Moved to `avsr.corpora.recordings`."""

from avsr.corpora.recordings import probe_recordings

__all__ = ["probe_recordings"]
