"""Reading local files and Hugging Face data sets as rows, examples and words.

Start with `examples` (what every data source yields), `tables` (one interface to all file formats) and `words` (the
unit that shifts work on). `corpus` and `excerpt` select unlabelled text, `offsets` keeps labels aligned with shifted
text, and `parsing` adds dependency trees. Most other modules read one file format each.
"""
