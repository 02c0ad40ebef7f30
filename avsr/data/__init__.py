"""Data directories, archives, noise, augmentation and batches."""
