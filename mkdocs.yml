site_name: Oolong
strict: true
use_directory_urls: false  # so that the built site also opens from disk
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: readthedocs
  highlightjs: false  # it would load from another site
  navigation_depth: 2
extra_css: [style.css]

markdown_extensions:
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 1
            show_root_toc_entry: false
            show_source: false
            separate_signature: true
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}

nav:
  - index.md
  - Tutorials:
      - tutorials/first-study.md
      - tutorials/language.md
      - tutorials/put-to-work.md
      - tutorials/own-shift.md
  - How to:
      - how-to/install.md
      - how-to/data.md
      - how-to/tasks.md
      - how-to/likelihood.md
      - how-to/models.md
      - how-to/evaluate.md
      - how-to/transfer.md
      - how-to/layers-and-checkpoints.md
      - how-to/designs.md
      - how-to/syntax.md
      - how-to/morphology.md
      - how-to/repair.md
      - how-to/languages.md
      - how-to/lexicon.md
      - how-to/diagnosis.md
      - how-to/python.md
      - how-to/clusters.md
      - how-to/troubleshooting.md
  - Reference:
      - reference/studies.md
      - reference/commands.md
      - reference/api.md
      - reference/shifts.md
      - reference/report.md
      - reference/formats.md
      - reference/architectures.md
      - reference/glossary.md
  - Results:
      - results/index.md
      - results/reproduction.md
      - results/repair.md
      - results/languages.md
      - results/tasks.md
      - results/diagnosis.md
      - results/likelihood.md
      - results/transfer.md
      - results/morphology.md
      - results/syntax.md
      - results/intervals.md
      - results/speed.md
