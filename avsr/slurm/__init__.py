"""A stage's jobs on a Slurm cluster."""
