"""How much each kind of evidence counts, as fitted by scripts/fit_decipher.py.

A feature's weight for a type is its four numbers times the type's `Evidence.amounts`. There is a table for counts
alone, and one for each kind of model that is listened to.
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
        "neighbours": (1.37, 2.24, 10.0, -0.23),
        "neighbours if plenty": (2.58, -0.25, 0.0, 0.0),
        "neighbours hub": (1.1, -2.2, 0.0, 0.0),
        "company": (24.5, 4.0, -9.0, -3.0),
        "company hub": (-7.5, -2.4, 0.0, 0.35),
        "too frequent": (-0.54, -0.03, 0.0, 0.31),
        "too rare": (-0.62, -0.04, 0.0, 0.0),
        "absent": (-0.55, 0.0, 0.0, 0.0),
        "first match": (0.3, 0.19, 4.0, -0.32),
        "free": (1.0, 0.0, 0.0, 0.0),
        "logit": (0.2, 0.0, 0.0, 0.4),
        "usual logit": (0.0, 0.0, 0.0, 0.0),
        "likely anywhere": (0.0, 0.0, 0.0, -0.3),
    },
}
