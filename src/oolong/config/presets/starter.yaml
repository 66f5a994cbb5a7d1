# A small study on real GLUE. Check it with `oolong plan study.yaml`; run it with `oolong run study.yaml`.
# Paths are relative to this file.
format: 1

models: [distilbert/distilroberta-base]   # by hub name or folder

tasks:
  - glue/sst2                             # `glue` gives all nine GLUE tasks; see `oolong list`
  # - {name: reviews, kind: classification, train: train.csv, eval: dev.csv, text: [review], label: stars}

conditions:
  - original                              # the reference that the other conditions are compared with
  - reverse
  - token-swap
  - reinit
  # - [reverse, token-swap]               # two shifts at once
  # - {shift: reinit, scale: matched, label: reinit-matched}

# repairs: [none, decipher]               # also repair token-swap and reinit, without seeing the true mapping

regimes: [direct]                         # add `continued` to pretrain on shifted text first
seeds: [42]                               # confidence intervals over seeds need two or more

# data_dir: data                          # a folder with glue/SST-2/train.tsv; without it, the data is downloaded

# Without this line, fine-tuning uses all the data, three epochs, and the better of the rates 2e-5 and 4e-5.
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 3200}

# continued: {corpus: wikitext-103, words: 50000}   # the corpus can also be a text file
