"""Results on disk (the cache, locks and safe replacement), and users' folders and tables."""
