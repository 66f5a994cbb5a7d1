"""Files of texts and their translations: tables, JSON, TMX and XLIFF. Start with `opening.open_pairs`."""
