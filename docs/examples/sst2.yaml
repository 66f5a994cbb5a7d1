# Four of the published conditions on all of SST-2, for one epoch.
format: 1
title: The Oolong study on SST-2
data_dir: data
models: [distilbert/distilroberta-base]
tasks: [glue/sst2]
conditions: [token-swap, reinit, original, random]
seeds: [42]
cut: after-shift
precision: fp32
finetune: {learning_rates: [4e-5], epochs: 1, max_length: 128}
