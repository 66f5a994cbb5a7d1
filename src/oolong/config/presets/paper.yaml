# The study of Wu, Tamkin and Papadimitriou, "Oolong: Investigating What Makes Transfer Learning Hard
# with Controlled Studies". It needs GPUs: see the cost with `oolong plan paper.yaml`.
format: 1
title: The Oolong study

models: [FacebookAI/roberta-base]
tasks: [glue]

conditions:
  - original
  # word order
  - random
  - reverse
  - galactic:fr@N+fr@V
  - galactic:ja@N+ja@V
  - galactic:fr@N+ja@V
  # word identity
  - token-swap
  - {shift: word-swap, strip_accents: true, label: word-swap}
  - reinit
  # tokenizer
  - tokenizer:bert
  - tokenizer:albert
  - tokenizer:flaubert
  - tokenizer:dutchbert

# The Galactic conditions use real parses. The published ones used degenerate trees, in which the words form a
# chain. To compare, add {shift: galactic:ja@N+ja@V, trees: chain}, and set `order_models` to the released weights.
parser: stanza

regimes: [direct, continued]
seeds: [42, 66, 88]

# The published protocol: three epochs (five for MRPC and WNLI) however small the task, shifted texts cut at 128 tokens,
# and the learning rate chosen on the set that is reported. For a study of your own, leave out `cut` and `select`.
cut: after-shift
finetune: {learning_rates: [2e-5, 4e-5], select: published, min_steps: null, batch_size: 32, max_length: 128}
continued: {corpus: wikitext-103, words: 15000000, max_length: 512}
