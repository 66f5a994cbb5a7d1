# Parts of speech in Swahili and Yoruba, from English labels and the tags that `oolong project` wrote.
format: 1
title: Parts of speech in other languages, from projected tags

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
  - name: POS
    kind: tagging
    train:
      - data/ud/UD_English-EWT/en_ewt-ud-train.conllu
      - {file: swh_Latn.conll, language: swa}
      - {file: yor_Latn.conll, language: yor}
    eval:
      swa: data/masakhapos/swa/test.txt
      yor: data/masakhapos/yor/test.txt
      swa-dev: {file: data/masakhapos/swa/dev.txt, language: swa}
      yor-dev: {file: data/masakhapos/yor/dev.txt, language: yor}

conditions: [original]
seeds: [42]
precision: bf16
finetune: {learning_rates: [1e-4], epochs: 1, warmup: 0.1, max_train: 2000}
