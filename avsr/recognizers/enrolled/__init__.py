"""Recognising a personal vocabulary by dynamic time warping against a template for each phrase."""
