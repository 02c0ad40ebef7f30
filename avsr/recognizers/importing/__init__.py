"""Converts other projects' checkpoints into saved models."""
