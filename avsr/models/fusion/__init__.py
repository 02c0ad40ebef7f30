"""Fusion blocks, which combine the streams of several modalities into one."""
