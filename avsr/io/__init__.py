"""Results on disk (fingerprints, locks, safe replacement), and users' folders and tables."""
