# Do swapped embeddings beat redrawn ones only because redrawn ones are small?
format: 1
title: Swapped and redrawn embeddings on STS-B
models: [distilbert/distilroberta-base]
tasks: [glue/stsb]
conditions: [original, token-swap, reinit, {shift: reinit, scale: matched, label: reinit-matched}]
seeds: [42]
cut: after-shift
finetune: {learning_rates: [4e-5], max_length: 128}
