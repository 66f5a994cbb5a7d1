# The published study on all three of its models. See the cost with `oolong plan three-models.yaml`.
format: 1
title: The Oolong study on three models

models: [FacebookAI/roberta-base, microsoft/deberta-v3-base, FacebookAI/xlm-roberta-base]
tasks: [glue]

# The published XLM-R runs kept the token-type table under `reinit`; here all three models redraw it.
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
  - word-swap
  - reinit
  # tokenizer
  - tokenizer:bert
  - tokenizer:albert
  - tokenizer:flaubert
  - tokenizer:dutchbert

# The Galactic conditions use real parses. The published ones had word chains: to compare, add
# {shift: galactic:ja@N+ja@V, trees: chain}, and name the released weights with `order_models`.
parser: stanza

regimes: [direct, continued]
seeds: [42, 66, 88]

# DeBERTa's checkpoint may lack the masked-LM head that transformers expects. If so, one is drawn,
# and the plan and the report say so.
continued: {corpus: wikitext-103, words: 15000000, new_head: true}
