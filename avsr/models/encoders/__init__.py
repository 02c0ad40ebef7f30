"""Encoders: context along time."""
