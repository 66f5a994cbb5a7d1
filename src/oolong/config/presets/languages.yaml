# An English model reads Swahili and Yoruba through new embeddings, beside itself unadapted and a multilingual model.
format: 1
title: Topic classification in other languages, from English labels

# Name your own translations: English, a tab, and the translation on each line. A `dictionary` helps.
# So does `donor: sentence-transformers/LaBSE` in the adapted model's entry; a language then needs no files.
languages:
  swa: {parallel: [en-swa.tsv]}
  yor: {parallel: [en-yor.tsv]}

models:
  - {label: MiniLM, name: &minilm sentence-transformers/all-MiniLM-L6-v2}
  - {label: MiniLM adapted, name: *minilm, adapt: true}
  - {label: XLM-R base, name: FacebookAI/xlm-roberta-base, finetune: {learning_rates: [3e-5]}}

tasks:
  - name: sib200/eng_Latn
    eval:
      eng: sib200/eng_Latn:test
      swa: sib200/swh_Latn:test
      yor: sib200/yor_Latn:test

conditions: [original]

# One rate a model, set beforehand, so that nothing is chosen on the sets that are reported.
finetune: {learning_rates: [1e-4], epochs: 4, batch_size: 16, warmup: 0.1}
