"""Reading a task's examples from the rows of its files. Start with `rows`."""
