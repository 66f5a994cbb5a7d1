# Decipherment from the corpus of continued.yaml, and no other text.
format: 1
title: Decipherment on a million words
data_dir: data
models: [distilbert/distilroberta-base]
tasks: [{name: glue/sst2, finetune: {epochs: 1, max_train: 3200}}, glue/stsb]
conditions: [original, token-swap]
repairs: [none, decipher]
seeds: [42]
cut: after-shift
continued: {corpus: wikitext.txt}
repair: {task_text: false}
finetune: {learning_rates: [4e-5], max_length: 128}
