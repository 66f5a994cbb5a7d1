# The published protocol, with one seed and one learning rate.
format: 1
title: roberta-base on CoLA
models: [FacebookAI/roberta-base]
tasks: [glue/cola]
conditions: [original, reverse, galactic:ja@N+ja@V]
parser: spacy
seeds: [42]
cut: after-shift
finetune: {learning_rates: [2e-5], max_length: 128}
