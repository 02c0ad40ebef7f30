"""Heads: encoded frames to tokens, each with its loss."""
