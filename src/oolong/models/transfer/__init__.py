"""The ways to use a model on a task. Read `base` first. Importing a method imports no torch."""
