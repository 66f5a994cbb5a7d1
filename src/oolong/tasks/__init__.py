"""Task kinds, their data and their metrics."""
