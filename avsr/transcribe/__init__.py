"""A user's file to timed text."""
