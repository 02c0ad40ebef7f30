"""Models that are given by name: their catalogue, and downloading them into a cache."""
