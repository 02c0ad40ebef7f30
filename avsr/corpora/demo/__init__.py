"""Synthetic speakers for the demo corpora: cartoon faces and formant-synthesised voices."""
