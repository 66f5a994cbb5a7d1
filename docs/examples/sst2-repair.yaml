# The figures in docs/results/repair.md. Copy it beside a `data` folder that holds these files and glue/SST-2.
title: Repairing a token swap on SST-2
models: [distilbert/distilroberta-base]
tasks: [glue/sst2]
conditions: [original, token-swap]
repairs: [none, decipher]
data_dir: data
repair:
  target: [data/wikitext/wiki.valid.raw, data/wikitext/wiki.test.raw]
  source: [data/wikitext/wiki.train.tokens, data/wikipedia_extra/wiki.utf8]
cut: after-shift
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 3200, max_length: 128}
