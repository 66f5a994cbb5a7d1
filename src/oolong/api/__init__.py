"""The public functions that `oolong` exports. Each command of the CLI calls one of them.

Read `studies` first: it plans and runs a study, and `stores` reports on its results. `texts` shifts and inspects text
without a study, `alignment` maps a new vocabulary onto a model, `pretraining` trains a model from scratch, and
`predicting` applies one.
"""
