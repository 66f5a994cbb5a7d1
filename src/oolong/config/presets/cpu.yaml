# The published study's 13 conditions, sized for a CPU: a smaller model, and a sample of SST-2.
# At this size the conditions that change the vocabulary are expected to score at the baseline.
format: 1
title: The Oolong study, sized for a CPU

models: [distilbert/distilroberta-base]
tasks: [glue/sst2]

conditions:
  - original
  # word order
  - random
  - reverse
  - galactic:fr@N+fr@V
  - galactic:ja@N+ja@V
  - galactic:fr@N+ja@V
  # word identity
  - token-swap
  - {shift: word-swap, strip_accents: true, label: word-swap}
  - reinit
  # tokenizer
  - tokenizer:bert
  - tokenizer:albert
  # These two tokenizers are trained on the named texts, as substitutes for FlauBERT's and DutchBERT's. Any French and
  # Dutch text will do; these are from NTREX. To use the real ones, write tokenizer:flaubert and tokenizer:dutchbert.
  - {shift: tokenizer:data/ntrex/newstest2019-ref.fra.txt, label: French stand-in}
  - {shift: tokenizer:data/ntrex/newstest2019-ref.nld.txt, label: Dutch stand-in}

parser: spacy
seeds: [42, 66, 88]
cut: after-shift                # as published
finetune: {learning_rates: [4e-5], select: published, epochs: 1, max_train: 3200, max_length: 128}

# data_dir: data                # a folder with glue/SST-2; without it, the data is downloaded
