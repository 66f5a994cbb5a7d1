# How much does pretraining help? This compares the transfer methods on one task, at three training set sizes.
# See the cost with `oolong plan ladder.yaml`. It needs: pip install gensim peft
format: 1
title: The ladder of transfer

models:
  - scratch
  # Word vectors. To use GloVe, write {name: glove.6B.100d.txt, method: vectors-frozen}.
  - {label: vectors frozen, method: vectors-frozen, pretrain: &text {text: wikitext-103, words: 2000000}}
  - {label: vectors tuned, method: vectors-tuned, pretrain: *text}
  # These two are pretrained here, and are far smaller than the published ones.
  - {label: CoVe, method: cove, pretrain: {text: english-french, words: 300000, vectors: vectors frozen}}
  - {label: ELMo's characters, method: elmo, pretrain: *text, layers: [0]}
  - {label: ELMo, method: elmo, pretrain: *text}
  # One transformer, used in four ways.
  - {label: RoBERTa random, name: distilbert/distilroberta-base, method: random}
  - {label: RoBERTa frozen, name: distilbert/distilroberta-base, method: frozen}
  - {label: RoBERTa LoRA, name: distilbert/distilroberta-base, method: lora}
  - {label: RoBERTa fine-tuned, name: distilbert/distilroberta-base}
  - {label: GPT-2, name: distilbert/distilgpt2, regimes: [direct, in-context]}
  # T5's own training included GLUE's training sets, with their labels.
  - {label: T5, name: google-t5/t5-small}

tasks:
  - {name: glue/sst2, prefix: "Review:", cue: "\nSentiment:"}

conditions: [original]          # add reverse, or without scratch token-swap, to see which methods a shift hurts
train_sizes: [250, 1000, 4000]
in_context: {examples: [4]}
seeds: [42]

# Each method has its own default learning rates and epochs. A top-level `finetune` would override them all.
# data_dir: data                # a folder with glue/, wikitext/ and ntrex/; without it, the data is downloaded
