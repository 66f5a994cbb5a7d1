# The figures in docs/results.md. Run it with --set data_dir=FOLDER to use local files.
title: SST-2 at small scale
models: [distilbert/distilroberta-base]
tasks: [glue/sst2]
conditions: [original, reverse, token-swap, reinit]
seeds: [42]
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 3200}
