"""The store: the folder that holds a study's jobs, results and report.

Read `folder` first: it defines the layout, and how jobs are locked and finished. `disk` measures and prunes a store.
"""
