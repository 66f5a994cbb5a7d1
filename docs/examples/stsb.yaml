# The published study's 13 conditions on all of STS-B, and `reinit` at the pretrained table's scale.
format: 1
title: The Oolong study on STS-B
data_dir: data
models: [distilbert/distilroberta-base]
tasks: [glue/stsb]
conditions:
  - original
  - reinit
  - token-swap
  - {shift: word-swap, strip_accents: true, label: word-swap}
  - random
  - reverse
  - galactic:fr@N+fr@V
  - galactic:ja@N+ja@V
  - galactic:fr@N+ja@V
  - tokenizer:bert
  - tokenizer:albert
  - {shift: tokenizer:data/ntrex/newstest2019-ref.fra.txt, label: French stand-in}
  - {shift: tokenizer:data/ntrex/newstest2019-ref.nld.txt, label: Dutch stand-in}
  - {shift: reinit, scale: matched, label: reinit-matched}
parser: spacy
seeds: [42]
cut: after-shift
precision: bf16
finetune: {learning_rates: [4e-5], epochs: 3, max_length: 128}
