"""Audio-visual speech recognition."""
