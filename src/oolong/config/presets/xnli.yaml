# The published XNLI study: XLM-R is trained and validated within each of three languages.
format: 1
title: The Oolong study on XNLI

models: [FacebookAI/xlm-roberta-base]
tasks: [xnli/en, xnli/es, xnli/zh]

conditions:
  - original
  # Chinese is shuffled by character, whether or not a split has spaces between its words.
  - {shift: [split-characters, random], label: random}
  - token-swap
  - {shift: reinit, token_types: keep, label: reinit}

seeds: [42]
cut: after-shift                # as published
finetune: {learning_rates: [2e-5], select: published, min_steps: null, max_length: 128}
