"""Turns a study file into a checked graph of jobs, with estimates. Planning trains nothing.

Read `plan` first: `make_plan` calls the other modules, in about this order.

- `resources` finds and checks everything that the study names, using `models`, `tasks` and `repairs`.
- `expand` builds one run for each cell of the grid, using `grid`, `defaults` and `compatibility`.
- `preparation` builds the jobs that come before training.
- `overview` describes the finished plan for `oolong plan`.
"""
