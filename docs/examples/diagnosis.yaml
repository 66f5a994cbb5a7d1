# How much of a real language's gap is word order? For an English model, the same model adapted, and XLM-R.
format: 1
title: Word order and words in eight languages
data_dir: data

languages:
  arb: {parallel: [&english data/ntrex/newstest2019-src.eng.txt, data/ntrex/newstest2019-ref.arb.txt], dictionary: data/lexicons/wiktionary/arb.txt}
  fra: {parallel: [*english, data/ntrex/newstest2019-ref.fra.txt], dictionary: data/lexicons/gatitos/en_fr.tsv}
  hin: {parallel: [*english, data/ntrex/newstest2019-ref.hin.txt], dictionary: [data/lexicons/wiktionary/hin.txt, data/lexicons/gatitos/en_hi.tsv]}
  jpn: {parallel: [*english, data/ntrex/newstest2019-ref.jpn.txt]}
  kor: {parallel: [*english, data/ntrex/newstest2019-ref.kor.txt]}
  swa: {parallel: [*english, data/ntrex/newstest2019-ref.swa.txt], dictionary: data/lexicons/wiktionary/swa.txt}
  tur: {parallel: [*english, data/ntrex/newstest2019-ref.tur.txt], dictionary: data/lexicons/wiktionary/tur.txt}
  zho: {parallel: [*english, data/ntrex/newstest2019-ref.zho-CN.txt]}
diagnose: [fra, swa, zho, arb, tur, hin, kor, jpn]

# One learning rate a model, set beforehand, so that nothing is chosen on the sets that are reported.
models:
  - {label: MiniLM, name: &minilm sentence-transformers/all-MiniLM-L6-v2}
  - {label: MiniLM adapted, name: *minilm, adapt: true}
  - {label: XLM-R base, name: FacebookAI/xlm-roberta-base, finetune: {learning_rates: [3e-5]}}

tasks:
  - name: PUD
    kind: tagging
    finetune: {epochs: 1, max_train: 5000}
    train: data/ud/UD_English-EWT/en_ewt-ud-train.conllu
    eval:
      eng: data/ud/UD_English-PUD/en_pud-ud-test.conllu.gz
      fra: data/ud/UD_French-PUD/fr_pud-ud-test.conllu.gz
      zho: data/ud/UD_Chinese-PUD/zh_pud-ud-test.conllu.gz
      arb: data/ud/UD_Arabic-PUD/ar_pud-ud-test.conllu
      tur: data/ud/UD_Turkish-PUD/tr_pud-ud-test.conllu.gz
      hin: data/ud/UD_Hindi-PUD/hi_pud-ud-test.conllu
      kor: data/ud/UD_Korean-PUD/ko_pud-ud-test.conllu.gz
      jpn: data/ud/UD_Japanese-PUD/ja_pud-ud-test.conllu.gz
  - name: sib200/eng_Latn
    finetune: {epochs: 6}
    eval:
      eng: sib200/eng_Latn:test
      fra: sib200/fra_Latn:test
      swa: sib200/swh_Latn:test
      zho: sib200/zho_Hans:test
      arb: sib200/arb_Arab:test
      tur: sib200/tur_Latn:test
      hin: sib200/hin_Deva:test
      kor: sib200/kor_Hang:test
      jpn: sib200/jpn_Jpan:test

seeds: [42]
cut: after-shift
precision: bf16
finetune: {learning_rates: [1e-4], batch_size: 16, warmup: 0.1, max_length: 128}
