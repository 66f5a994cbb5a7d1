# An English model reads 18 languages through new embeddings, beside itself unadapted and three multilingual models.
format: 1
title: Topics and parts of speech in other languages, from English labels
data_dir: data

languages:
  amh: {parallel: [&english data/ntrex/newstest2019-src.eng.txt, data/ntrex/newstest2019-ref.amh.txt], dictionary: data/lexicons/wiktionary/amh.txt}
  arb: {parallel: [*english, data/ntrex/newstest2019-ref.arb.txt], dictionary: data/lexicons/wiktionary/arb.txt}
  eus: {parallel: [*english, data/ntrex/newstest2019-ref.eus.txt], dictionary: data/lexicons/wiktionary/eus.txt}
  fin: {parallel: [*english, data/ntrex/newstest2019-ref.fin.txt]}
  fra: {parallel: [*english, data/ntrex/newstest2019-ref.fra.txt], dictionary: data/lexicons/gatitos/en_fr.tsv}
  gle: {parallel: [*english, data/ntrex/newstest2019-ref.gle.txt], dictionary: data/lexicons/wiktionary/gle.txt}
  hin: {parallel: [*english, data/ntrex/newstest2019-ref.hin.txt], dictionary: [data/lexicons/wiktionary/hin.txt, data/lexicons/gatitos/en_hi.tsv]}
  ind: {parallel: [*english, data/ntrex/newstest2019-ref.ind.txt], dictionary: data/lexicons/wiktionary/ind.txt}
  jpn: {parallel: [*english, data/ntrex/newstest2019-ref.jpn.txt]}
  kor: {parallel: [*english, data/ntrex/newstest2019-ref.kor.txt]}
  nld: {parallel: [*english, data/ntrex/newstest2019-ref.nld.txt]}
  spa: {parallel: [*english, data/ntrex/newstest2019-ref.spa.txt], dictionary: data/lexicons/gatitos/en_es.tsv}
  swa: {parallel: [*english, data/ntrex/newstest2019-ref.swa.txt], dictionary: data/lexicons/wiktionary/swa.txt}
  tam: {parallel: [*english, data/ntrex/newstest2019-ref.tam.txt], dictionary: data/lexicons/wiktionary/tam.txt}
  tur: {parallel: [*english, data/ntrex/newstest2019-ref.tur.txt], dictionary: data/lexicons/wiktionary/tur.txt}
  vie: {parallel: [*english, data/ntrex/newstest2019-ref.vie.txt]}
  yor: {parallel: [*english, data/ntrex/newstest2019-ref.yor.txt], dictionary: data/lexicons/wiktionary/yor.txt}
  zho: {parallel: [*english, data/ntrex/newstest2019-ref.zho-CN.txt]}
  swa-all:
    parallel:
      - *english
      - data/ntrex/newstest2019-ref.swa.txt
      - data/parallel/swa/mafand.dev.tsv.gz
      - data/parallel/swa/mafand.test.tsv.gz
      - data/parallel/swa/mafand.train.tsv.gz
      - data/parallel/swa/tico19.tsv.gz
    dictionary: data/lexicons/wiktionary/swa.txt
  yor-all:
    parallel:
      - *english
      - data/ntrex/newstest2019-ref.yor.txt
      - data/parallel/yor/menyo20k.dev.tsv.gz
      - data/parallel/yor/menyo20k.test.tsv.gz
      - data/parallel/yor/menyo20k.train.tsv.gz
    dictionary: data/lexicons/wiktionary/yor.txt

# One learning rate a model, set beforehand, so that nothing is chosen on the sets that are reported.
models:
  - {label: MiniLM, name: &minilm sentence-transformers/all-MiniLM-L6-v2}
  - {label: MiniLM adapted, name: *minilm, adapt: true}
  - {label: multilingual MiniLM, name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, tasks: [sib200/eng_Latn]}
  - {label: mBERT, name: google-bert/bert-base-multilingual-cased, tasks: [sib200/eng_Latn], finetune: &base {learning_rates: [3e-5]}}
  - {label: XLM-R base, name: FacebookAI/xlm-roberta-base, tasks: [sib200/eng_Latn], finetune: *base}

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
      swa-all: sib200/swh_Latn:test
      yor-all: sib200/yor_Latn:test
  - name: POS
    kind: tagging
    metric: accuracy
    finetune: {epochs: 1}
    train: data/ud/UD_English-EWT/en_ewt-ud-train.conllu
    eval:
      eng: data/ud/UD_English-EWT/en_ewt-ud-test.conllu
      swa-all: data/masakhapos/swa/test.txt
      yor-all: data/masakhapos/yor/test.txt

conditions: [original]
seeds: [42]
cut: after-shift
precision: bf16
finetune: {learning_rates: [1e-4], batch_size: 16, warmup: 0.1, max_length: 128}
