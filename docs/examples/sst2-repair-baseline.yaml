# Continued pretraining for as long as the repair in sst2-repair.yaml takes.
title: Pretraining after a token swap on SST-2
models: [distilbert/distilroberta-base]
tasks: [glue/sst2]
conditions: [token-swap]
regimes: [continued]
data_dir: data
# Small batches and a high rate, as there is time for few steps.
continued: {corpus: wikitext-103, words: 50000, batch_size: 12, learning_rate: 2e-4, max_length: 512}
cut: after-shift
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 3200, max_length: 128}
