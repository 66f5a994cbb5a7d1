"""Reading local files and Hugging Face data sets as rows, examples and words.

Start with `examples` (what every data source yields), `formats.tables` (one interface to all file formats) and
`text.words` (the unit that shifts work on). `corpus` and `excerpt` select unlabelled text, and `parsing` adds
dependency trees.
"""
