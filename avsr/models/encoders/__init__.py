"""Encoders, which add temporal context to a sequence of frame features."""
