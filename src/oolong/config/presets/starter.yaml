# A small study on real GLUE. Check it with `oolong plan study.yaml`; run it with `oolong run study.yaml`.
# Paths are relative to this file.
format: 1

models: [distilbert/distilroberta-base]   # by hub name or folder

tasks:
  - glue/sst2                             # `glue` gives all nine; see `oolong list`
  # - {name: reviews, kind: classification, train: train.csv, eval: dev.csv, text: [review], label: stars}

conditions:
  - original                              # drops are measured from this one
  - reverse
  - token-swap
  - reinit
  # - [reverse, token-swap]               # two shifts at once
  # - {shift: reinit, scale: matched, label: reinit-matched}

# repairs: [none, decipher]               # also repair token-swap and reinit, blind

regimes: [direct]                         # add `continued` to pretrain on shifted text first
seeds: [42]                               # intervals need two or more

# data_dir: data                          # holds glue/SST-2/train.tsv and so on; otherwise the hub

# Without this line: all the data, three epochs, and both 2e-5 and 4e-5.
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 3200}

# continued: {corpus: wikitext-103, words: 50000}   # or a text file
