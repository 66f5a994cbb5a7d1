# wikitext.txt joins wiki.train.tokens, wiki.valid.raw and wiki.test.raw. docs/results/index.md describes them.
format: 1
title: Continued pretraining on a million words
data_dir: data
models: [distilbert/distilroberta-base]
tasks: [{name: glue/sst2, finetune: {epochs: 1, max_train: 3200}}, glue/stsb]
conditions: [original, token-swap, reinit]
regimes: [direct, continued]
seeds: [42]
cut: after-shift
# Small batches and a high rate, as there are few steps. The paper has batches of 48, at 2e-5 or 4e-5.
continued: {corpus: wikitext.txt, words: 970000, batch_size: 12, epochs: 1, learning_rate: 2e-4, max_length: 512}
finetune: {learning_rates: [4e-5], max_length: 128}
