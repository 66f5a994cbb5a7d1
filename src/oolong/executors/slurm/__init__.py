"""Runs a study on a Slurm cluster.

Read `submit` first. `bundle` is what runs on a compute node, and `cluster` queries Slurm.
"""
