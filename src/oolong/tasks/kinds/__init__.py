"""The kinds of task, one module each. Start with `base.TaskKind`; `registry` lists them by name.

Planning imports these modules, so they import torch only inside the methods that run a model.
"""
