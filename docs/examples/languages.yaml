# Three multilingual models on topics in 18 languages, for comparison with an adapted English model.
format: 1
title: Topics in other languages, from English labels
data_dir: data

# One learning rate a model, set beforehand, so that nothing is chosen on the sets that are reported.
models:
  - {label: multilingual MiniLM, name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
  - {label: mBERT, name: google-bert/bert-base-multilingual-cased, finetune: &base {learning_rates: [3e-5]}}
  - {label: XLM-R base, name: FacebookAI/xlm-roberta-base, finetune: *base}

tasks:
  - name: sib200/eng_Latn
    finetune: {epochs: 6}
    eval:
      eng: sib200/eng_Latn:test
      amh: sib200/amh_Ethi:test
      arb: sib200/arb_Arab:test
      eus: sib200/eus_Latn:test
      fin: sib200/fin_Latn:test
      fra: sib200/fra_Latn:test
      gle: sib200/gle_Latn:test
      hin: sib200/hin_Deva:test
      ind: sib200/ind_Latn:test
      jpn: sib200/jpn_Jpan:test
      kor: sib200/kor_Hang:test
      nld: sib200/nld_Latn:test
      spa: sib200/spa_Latn:test
      swa: sib200/swh_Latn:test
      tam: sib200/tam_Taml:test
      tur: sib200/tur_Latn:test
      vie: sib200/vie_Latn:test
      yor: sib200/yor_Latn:test
      zho: sib200/zho_Hans:test

conditions: [original]
seeds: [42]
cut: after-shift
precision: bf16
finetune: {learning_rates: [1e-4], batch_size: 16, warmup: 0.1, max_length: 128}
