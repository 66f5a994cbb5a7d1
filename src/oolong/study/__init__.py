"""The study file, its plan, the store, and running jobs."""
