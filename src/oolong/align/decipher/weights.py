"""How much each kind of evidence counts: a table for counts alone, and one for each kind of model that is listened to.

A feature's weight for a type is its four numbers times the type's `Evidence.amounts`. They come from conditional
logits on development text (see scripts/fit_decipher.py), rounded and adjusted by hand. Few types inform the third
number, so it is set to keep frequent tokens at their first match.
"""

WEIGHTS = {
    "counts": {
        "neighbours": (6.9, 1.93, 5.0, 0.0),
        "neighbours if plenty": (8.9, -1.48, 0.0, 0.0),
        "neighbours hub": (-1.0, -2.97, 0.0, 0.0),
        "company": (24.0, 2.43, -6.8, 0.0),
        "company hub": (-10.3, -2.08, 0.0, 0.0),
        "too frequent": (-0.72, 0.04, 0.0, 0.0),
        "too rare": (-0.84, 0.1, 0.0, 0.0),
        "absent": (-0.38, 0.0, 0.0, 0.0),
        "first match": (-0.4, 0.41, 3.0, 0.0),
        "free": (0.8, 0.0, 0.0, 0.0),
    },
    "masked": {
        "neighbours": (1.37, 2.24, 10.0, -0.23),
        "neighbours if plenty": (2.58, -0.25, 0.0, 0.0),
        "neighbours hub": (1.1, -2.2, 0.0, 0.0),
        "company": (24.5, 5.7, -12.0, -10.7),
        "company hub": (-7.5, -2.4, 0.0, 0.35),
        "too frequent": (-0.54, -0.03, 0.0, 0.31),
        "too rare": (-0.62, -0.04, 0.0, 0.0),
        "absent": (-0.55, 0.0, 0.0, 0.0),
        "first match": (0.3, 0.19, 4.0, -0.32),
        "free": (1.0, 0.0, 0.0, 0.0),
        "logit": (0.35, -0.2, 0.0, 0.9),
        "usual logit": (-0.1, 0.2, 0.0, 0.0),
        "likely anywhere": (0.14, 0.3, 0.0, -0.8),
    },
    "causal": {
        "neighbours": (3.51, 3.5, 0.0, -1.08),
        "neighbours if plenty": (1.74, 0.7, 0.0, 0.2),
        "neighbours hub": (-1.29, -2.42, 0.0, 1.65),
        "company": (20.42, 5.47, 0.0, -5.6),
        "company hub": (-8.31, -1.58, 0.0, -0.53),
        "too frequent": (-1.17, 0.42, 0.0, 0.08),
        "too rare": (-0.44, -0.73, 0.0, 0.44),
        "absent": (0.19, -0.37, 0.0, 0.35),
        "first match": (1.01, -0.1, 4.77, 0.09),
        "free": (1.21, -0.13, 0.0, 0.22),
        "logit": (0.18, 0.0, 0.0, 0.63),
        "usual logit": (-0.17, 0.26, 0.0, -0.16),
        "likely anywhere": (-0.05, 0.02, 0.0, -0.39),
    },
}
