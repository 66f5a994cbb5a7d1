"""File formats: text, tables, treebanks, word vectors and dictionaries. Start with `tables.open_table`."""
