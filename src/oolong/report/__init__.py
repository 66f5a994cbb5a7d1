"""Turn the records in a store into statistics, tables, figures and an HTML page. Nothing here loads a model.

Start with `document.py`, which lists the report's sections in order. The data flows like this:

1. `results` reads a store, and `merging` combines several stores.
2. `summary` computes scores and drops, with intervals from `bootstrap`.
3. The modules in `sections/` turn those into the tables and figures that `blocks` defines.
4. `folder` writes the files, using `page`, `formats` and `drawing`.

`adaptation`, `predictions` and `order` are separate from the report. They hold the printable results of `oolong.adapt`,
`oolong.predict` and `oolong.compare_orders`.
"""
