# The continued regime at a small budget.
format: 1
title: A little continued pretraining
models: [distilbert/distilroberta-base]
tasks: [glue/sst2]
conditions: [original, reverse, token-swap]
regimes: [continued]
seeds: [42]
cut: after-shift
continued: {corpus: wikitext-103, words: 50000, batch_size: 12, learning_rate: 2e-4, max_length: 512}
finetune: {learning_rates: [4e-5], epochs: 1, max_train: 3200, max_length: 128}
