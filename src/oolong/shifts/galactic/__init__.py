"""Galactic Dependencies (Wang and Eisner, 2016): put one language into the word order of another.

A family is a head with its direct dependents. An ordering model is a log-linear distribution over the orders of a
family. Each language has one for each class of head: "N" for nouns and "V" for verbs. The superstrate is the language
whose order is imposed. The substrate is the text's own language, whose model is mixed in with a small weight.

Start with `shift`. `features` defines the model, `scorer` and `sampler` sample orders from it, `fit` trains it, `model`
reads and writes its files, and `labels` converts between versions of Universal Dependencies (UD).
"""
