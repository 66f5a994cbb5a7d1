# What does a shift do to a model's grammar, and to its layers?
format: 1
title: Grammar and layers under new word orders

models:
  - {label: distilgpt2, name: distilbert/distilgpt2, tasks: [BLiMP]}
  - {label: distilroberta, name: distilbert/distilroberta-base, method: probe, tasks: [POS]}

tasks:
  - {name: BLiMP, kind: minimal-pairs, eval: data/blimp/blimp_200.jsonl.gz, group: field, finetune: {max_eval: 2000}}
  - name: POS
    kind: tagging
    train: data/ud/UD_English-EWT/en_ewt-ud-train.conllu
    eval: data/ud/UD_English-EWT/en_ewt-ud-test.conllu
    finetune: {max_train: 1000, max_eval: 500, max_length: 128}

conditions: [original, window-shuffle, reverse]
seeds: [42]
cut: after-shift
