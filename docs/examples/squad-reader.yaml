# A reader that is trained already, scored as it is.
format: 1
models: [distilbert/distilbert-base-cased-distilled-squad]
tasks:
  - name: XQuAD
    kind: qa
    train: data/xquad/xquad.es.json   # with no epochs, it is not trained on
    eval: data/xquad/xquad.en.json
conditions: [original]
seeds: [42]
cut: after-shift
finetune: {epochs: 0, max_length: 384}
