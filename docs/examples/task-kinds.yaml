# Entities, questions, summaries and translation, each as it is and with its words reversed.
format: 1
title: Four kinds of task

models:
  - {name: sentence-transformers/all-MiniLM-L6-v2, tasks: [WNUT], finetune: {learning_rates: [2e-4]}}
  - {name: distilbert/distilbert-base-cased-distilled-squad, tasks: [XQuAD], finetune: {learning_rates: [2e-5]}}
  - {name: google-t5/t5-small, tasks: [SciTLDR, NTREX], finetune: {learning_rates: [3e-4]}}
  - {name: distilbert/distilgpt2, tasks: [SciTLDR], finetune: {learning_rates: [1e-4]}}

tasks:
  - name: WNUT
    kind: tagging
    train: data/wnut17/wnut17train.conll
    eval: data/wnut17/emerging.test.annotated
    finetune: {epochs: 2, batch_size: 16, max_length: 128}
  - name: XQuAD
    kind: qa
    train: {file: data/xquad/xquad.en.json, first: 80%}
    eval: {file: data/xquad/xquad.en.json, last: 20%}
    finetune: {max_train: 160, max_length: 384}
  - name: SciTLDR
    kind: generation
    train: data/scitldr/train.jsonl
    eval: data/scitldr/dev.jsonl
    prefix: "summarize:"
    cue: "\nTL;DR:"
    finetune: {max_train: 160, max_eval: 100, max_length: 256, max_answer_length: 48}
  - name: NTREX
    kind: generation
    train: {file: &english data/ntrex/newstest2019-src.eng.txt, targets: &french data/ntrex/newstest2019-ref.fra.txt, first: 90%}
    eval: {file: *english, targets: *french, last: 10%}
    prefix: "translate English to French:"
    finetune: {max_train: 400, max_length: 512}

conditions: [original, reverse]
seeds: [42]
cut: after-shift
finetune: {epochs: 1, batch_size: 8, warmup: 0.1}
