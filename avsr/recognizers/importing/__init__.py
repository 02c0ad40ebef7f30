"""Other projects' checkpoints as saved models."""
