"""Stable hashes, and the random streams derived from them."""

import hashlib
import json


def digest(*parts: object) -> str:
    """A hash of JSON values that is equal in every process and on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose, so that drawing for one never disturbs another."""
    return int(digest(seed, *purpose)[:15], 16)
