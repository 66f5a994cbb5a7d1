"""The heads that a model answers a task with. Read `base` first. Importing a head imports no torch."""
