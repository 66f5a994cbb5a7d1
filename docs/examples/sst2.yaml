# Four of the published conditions on a sample of SST-2.
format: 1
title: The Oolong study on SST-2
data_dir: data
models: [distilbert/distilroberta-base]
tasks: [glue/sst2]
conditions: [token-swap, reinit, original, random]
seeds: [42]
cut: after-shift
precision: bf16
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 20000, max_length: 128}
