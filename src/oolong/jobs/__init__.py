"""The kinds of job that a study expands into."""
