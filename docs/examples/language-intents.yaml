# Injongo's 40 intents in Swahili and Yoruba, from English labels and 0, 40 or 200 in each language.
format: 1
title: Intents, by the number of labels in the language

languages:
  swa:
    parallel: [data/atlas/eng_Latn/ntrex.txt.gz, data/atlas/swh_Latn/ntrex.txt.gz]
    dictionary: data/atlas/swh_Latn/wiktionary.tsv.gz
  yor:
    parallel: [data/atlas/eng_Latn/ntrex.txt.gz, data/atlas/yor_Latn/ntrex.txt.gz]
    dictionary: data/atlas/yor_Latn/wiktionary.tsv.gz

models:
  - {label: MiniLM adapted, name: sentence-transformers/all-MiniLM-L6-v2, donor: sentence-transformers/LaBSE}

tasks:
  - name: intents
    label: intent
    train:
      - data/injongo/eng/train.jsonl.gz
      - {file: data/injongo/swa/train.jsonl.gz, language: swa}
      - {file: data/injongo/yor/train.jsonl.gz, language: yor}
    eval:
      swa: data/injongo/swa/test.jsonl.gz
      yor: data/injongo/yor/test.jsonl.gz

train_sizes: [0, 40, 200]
conditions: [original]
seeds: [42]
precision: bf16
finetune: {learning_rates: [2e-4], epochs: 5, warmup: 0.1}
