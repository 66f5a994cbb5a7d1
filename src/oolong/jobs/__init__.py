"""The kinds of job that a study expands into, one module each. Start with `base.Job`; `run.run_job` runs one.

Planning imports these modules, so they import torch only inside the methods that run a job.
"""
