"""The package's version, and the result version of each kind of job."""

import functools
from importlib import metadata

VERSION = metadata.version("oolong-transfer")

# Raise a kind's number when a change alters what its jobs compute. Their stored records, and those of the jobs that
# depend on them, are then stale, and `run` computes them again.
RESULT_VERSIONS = {
    "adapt": 2,
    "count": 2,
    "finetune": 2,
    "lexicon": 2,
    "new-model": 2,
    "parse": 2,
    "pretrain": 2,
    "pretrain-words": 2,
    "reorder": 2,
    "repair": 2,
    "shift": 2,
    "tokenize": 2,
}


def result_version(kind: str) -> int:
    """A kind of job that is not listed has never changed."""
    return RESULT_VERSIONS.get(kind, 1)


@functools.cache
def library_versions() -> dict[str, str]:
    names = ("oolong-transfer", "torch", "transformers", "tokenizers", "numpy", "scikit-learn", "scipy")
    return {name: metadata.version(name) for name in names}
