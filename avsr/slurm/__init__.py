"""Running a stage's jobs on a Slurm cluster."""
