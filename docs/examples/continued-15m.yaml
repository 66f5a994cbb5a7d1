# The published rate and warm-up, and about the published tokens and steps. wikitext.txt is as in continued.yaml.
# The shortened run in docs/results/reproduction.md takes 73 minutes on two cores. It adds
#   --set 'models=[distilbert/distilroberta-base]' --set 'seeds=[42]' --set continued.epochs=5
# For the direct scores, add --set 'conditions=[original, reinit]' --set 'regimes=[direct]'.
format: 1
title: Continued pretraining on 15 million tokens
data_dir: data
models: [FacebookAI/roberta-base, distilbert/distilroberta-base]
tasks: [glue/stsb]
conditions: [reinit]
regimes: [continued]
seeds: [42, 66, 88]
cut: after-shift
precision: bf16
continued: {corpus: wikitext.txt, words: 970000, batch_size: 24, epochs: 13, checkpoints: 3, max_length: 512}
finetune: {learning_rates: [4e-5], epochs: 3, max_length: 128}
