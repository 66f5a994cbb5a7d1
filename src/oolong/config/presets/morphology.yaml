# Does case marking win back what free word order costs, and does agglutination cost more than order?
# After Ravfogel, Goldberg and Linzen (2019). It needs the treebank UD_English-EWT, from universaldependencies.org.
format: 1
title: Case marking, agglutination and free word order

models: [sentence-transformers/all-MiniLM-L6-v2]

# Tag each word with its dependency relation. The shifts use the treebank's own trees, so no parser is needed.
tasks:
  - name: English dependency relations
    kind: tagging
    train: data/ud/UD_English-EWT/en_ewt-ud-train.conllu
    eval: data/ud/UD_English-EWT/en_ewt-ud-test.conllu
    label: deprel

# Shifts apply in the order of the factors, so words are marked or joined first, and then shuffled whole.
factors:
  morphology: [original, case-marking, agglutinate]
  order: [original, random]

conditions:
  - original
  # A control, which moves the function words as agglutinate does, and leaves a space before each.
  - {shift: agglutinate, separator: " ", label: moved only}

train_sizes: [200, 400, 800]
seeds: [42, 66, 88]
precision: bf16                 # on a CPU without bf16 instructions, fp32 is faster
finetune: {learning_rates: [1e-3], epochs: 3, batch_size: 16, warmup: 0.1, max_eval: 1000}
