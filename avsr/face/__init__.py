"""Landmarks and mouth crops."""
