"""Turns a store's records into statistics, tables, figures and a page. It loads no model.

Start with `document.py`, which lists the sections. `results.py` reads the records, `statistics/` computes every number,
and `folder.py` writes the files. These terms recur:

- control: the condition with no shift. A drop is how much worse another condition scores.
- baseline: the score of an answer that needs no model, such as the majority class.
- regime: fine-tuning directly, fine-tuning after continued pretraining, or prompting in context.
- factor: what a shift changes, such as word order. Its cost is the mean drop of its conditions.
- cell: one condition, with any repair, in one regime, over all seeds.
- panel: the cells of one model on one evaluation set. Each panel becomes one table of scores.
"""
