# The figures in docs/results.md. Run it with --set data_dir=FOLDER to use local files.
title: SST-2 at small scale, in French and Japanese order
models: [distilbert/distilroberta-base]
tasks: [glue/sst2]
conditions: [original, galactic:fr@N+fr@V, galactic:ja@N+ja@V, galactic:fr@N+ja@V]
parser: spacy
seeds: [42]
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 3200}
