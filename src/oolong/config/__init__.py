"""The study file: its schema, how it is read, and the presets that `oolong init` writes.

Read `study` first: `Study` lists the top-level keys. `entries` defines the items under `models` and `tasks`, `settings`
defines the `finetune` section, and `file` loads a study. Field names are the file's keys, so they must not change.
"""
