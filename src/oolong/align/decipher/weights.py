"""The coefficients of the log-linear model that scores a pair of a target type and a token.

"counts" applies without LM scoring; "masked" and "causal" apply with that kind of model. `PairFeatures` defines the
features. A feature's weight for a type is the dot product of its four coefficients with the type's
`PairFeatures.covariates`, so a feature can count for more when there is more data behind it.

The coefficients come from conditional logit models fitted on development text (see scripts/fit_decipher.py), and were
then rounded and adjusted. Few types inform the third one, so it is set to keep frequent types at their bootstrap match.
"""

WEIGHTS = {
    "counts": {
        "neighbour cosine": (6.9, 1.93, 5.0, 0.0),
        "neighbour cosine x source count": (8.9, -1.48, 0.0, 0.0),
        "neighbour hubness": (-1.0, -2.97, 0.0, 0.0),
        "cca cosine": (24.0, 2.43, -6.8, 0.0),
        "cca hubness": (-10.3, -2.08, 0.0, 0.0),
        "more frequent in target": (-0.72, 0.04, 0.0, 0.0),
        "less frequent in target": (-0.84, 0.1, 0.0, 0.0),
        "absent from source": (-0.38, 0.0, 0.0, 0.0),
        "bootstrap match": (-0.4, 0.41, 3.0, 0.0),
        "log unclaimed": (0.8, 0.0, 0.0, 0.0),
    },
    "masked": {
        "neighbour cosine": (1.37, 2.24, 10.0, -0.23),
        "neighbour cosine x source count": (2.58, -0.25, 0.0, 0.0),
        "neighbour hubness": (1.1, -2.2, 0.0, 0.0),
        "cca cosine": (24.5, 5.7, -12.0, -10.7),
        "cca hubness": (-7.5, -2.4, 0.0, 0.35),
        "more frequent in target": (-0.54, -0.03, 0.0, 0.31),
        "less frequent in target": (-0.62, -0.04, 0.0, 0.0),
        "absent from source": (-0.55, 0.0, 0.0, 0.0),
        "bootstrap match": (0.3, 0.19, 4.0, -0.32),
        "log unclaimed": (1.0, 0.0, 0.0, 0.0),
        "lm logit": (0.35, -0.2, 0.0, 0.9),
        "lm mean logit": (-0.1, 0.2, 0.0, 0.0),
        "lm log marginal": (0.14, 0.3, 0.0, -0.8),
    },
    "causal": {
        "neighbour cosine": (3.51, 3.5, 0.0, -1.08),
        "neighbour cosine x source count": (1.74, 0.7, 0.0, 0.2),
        "neighbour hubness": (-1.29, -2.42, 0.0, 1.65),
        "cca cosine": (20.42, 5.47, 0.0, -5.6),
        "cca hubness": (-8.31, -1.58, 0.0, -0.53),
        "more frequent in target": (-1.17, 0.42, 0.0, 0.08),
        "less frequent in target": (-0.44, -0.73, 0.0, 0.44),
        "absent from source": (0.19, -0.37, 0.0, 0.35),
        "bootstrap match": (1.01, -0.1, 4.77, 0.09),
        "log unclaimed": (1.21, -0.13, 0.0, 0.22),
        "lm logit": (0.18, 0.0, 0.0, 0.63),
        "lm mean logit": (-0.17, 0.26, 0.0, -0.16),
        "lm log marginal": (-0.05, 0.02, 0.0, -0.39),
    },
}
