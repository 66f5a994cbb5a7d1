# A brief look at XNLI: one language, and one pass over its 5,010 test pairs in place of the 392,702 training pairs.
format: 1
title: XLM-R on a little Spanish XNLI
models: [FacebookAI/xlm-roberta-base]
tasks: [{name: xnli/es, train: test, eval: dev}]
conditions: [original, random, token-swap]
seeds: [42]
cut: after-shift
finetune: {learning_rates: [2e-5], epochs: 1, batch_size: 16, max_eval: 1000, max_length: 128}
