"""Everything that the command line does, as Python calls."""
