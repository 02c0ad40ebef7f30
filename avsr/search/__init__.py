"""Decoding algorithms, which turn a network's outputs into tokens and their times."""
