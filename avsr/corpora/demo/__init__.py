"""A small synthetic corpus in GRID's layout: drawn faces and formant voices."""
