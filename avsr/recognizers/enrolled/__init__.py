"""A personal vocabulary, read by time warping against a template for each phrase."""
