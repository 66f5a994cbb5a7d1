# As it stands, this gives the direct scores. For the others, add --set 'conditions=[reinit]' --set 'regimes=[continued]',
# and for a single pass also --set continued.epochs=1. wikitext.txt is as in continued.yaml.
format: 1
title: Continued pretraining on 15 million tokens
data_dir: data
models: [google/bert_uncased_L-2_H-128_A-2]
tasks: [glue/stsb]
conditions: [original, reinit]
regimes: [direct]
seeds: [42, 66, 88]
cut: after-shift
precision: fp32
# About the published number of steps.
continued: {corpus: wikitext.txt, words: 970000, batch_size: 24, epochs: 13, checkpoints: 6, max_length: 512}
# The highest of the rates that this model's authors searched. Pretraining uses it too.
finetune: {learning_rates: [3e-4], epochs: 3, max_length: 128}
