"""Running a study on a Slurm cluster."""
