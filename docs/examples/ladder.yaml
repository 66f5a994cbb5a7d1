# Every kind of transfer, on sentiment and on parts of speech. docs/results/transfer.md has the commands that fill models/.
format: 1
title: The ladder on SST-2 and EWT
data_dir: data

models:
  - scratch
  - {label: GloVe frozen, name: data/glove/glove.6B.50d.head.txt, method: vectors-frozen}
  - {label: word2vec frozen, name: models/word2vec, method: vectors-frozen}
  - {label: word2vec tuned, name: models/word2vec, method: vectors-tuned}
  - {label: CoVe, name: models/cove}
  - {label: ELMo's characters, name: models/elmo, layers: [0]}
  - {label: ELMo, name: models/elmo}
  - label: MiniLM random
    name: &minilm sentence-transformers/all-MiniLM-L6-v2
    method: random
    finetune: {learning_rates: [3e-4], epochs: 3, min_steps: 100, batch_size: 16}
  - {label: MiniLM frozen, name: *minilm, method: frozen}
  - {label: MiniLM LoRA, name: *minilm, method: lora, finetune: {<<: &short {epochs: 2, min_steps: 60, batch_size: 16, warmup: 0.1}, learning_rates: [3e-3]}}
  - {label: MiniLM fine-tuned, name: *minilm, finetune: {<<: *short, learning_rates: [2e-4]}}
  - {label: distilroberta fine-tuned, name: distilbert/distilroberta-base, tasks: [EWT], finetune: {<<: *short, learning_rates: [1e-4]}}
  - {label: distilgpt2 fine-tuned, name: distilbert/distilgpt2, finetune: {<<: *short, epochs: 1, min_steps: 40, learning_rates: [2e-4]}}
  - {label: T5-small fine-tuned, name: google-t5/t5-small, tasks: [glue/sst2], finetune: {<<: *short, epochs: 1, min_steps: 40, learning_rates: [3e-4]}}

tasks:
  - glue/sst2
  - name: EWT
    kind: tagging
    train: data/ud/UD_English-EWT/en_ewt-ud-train.conllu
    eval: data/ud/UD_English-EWT/en_ewt-ud-test.conllu

conditions: [original]
train_sizes: [200, 1600]
seeds: [42]
cut: after-shift

# One rate a model, set beforehand, so that nothing is chosen on the sets that are reported.
finetune: {learning_rates: [3e-3], max_length: 128}
