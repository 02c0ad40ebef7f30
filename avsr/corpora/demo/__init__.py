"""The speakers of every demo corpus: drawn faces and formant voices."""
