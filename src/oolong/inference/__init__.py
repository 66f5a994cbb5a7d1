"""Applies shifts and models to new text, outside a study.

Read `transform` first: it shifts the text of a file. `predictor` applies a fine-tuned model that a study saved,
`inputs` turns the user's text into examples for it, and `fill_mask` fills in blanks with a masked language model.
"""
