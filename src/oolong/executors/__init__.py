"""Runs a plan's jobs: in this process, in worker processes, or on Slurm.

Read `local` first; `worker` is the process that it starts for parallel runs. `slurm` submits jobs to a cluster.
`hardware` chooses the device before planning, and `status` reports the state of each job.
"""
