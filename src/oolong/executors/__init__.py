"""Runs a plan's jobs: in this process, in worker processes, or on Slurm.

Read `local` first. `slurm` submits jobs to a cluster.
`hardware` chooses the device before planning, and `status` reports the state of each job.
"""
