"""Decoding and writing media files, as 25 fps video and 16 kHz audio on a common timeline."""
