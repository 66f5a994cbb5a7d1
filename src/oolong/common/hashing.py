"""Stable hashes, and the random seeds derived from them."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Hash JSON-serialisable values. The result is the same in every process and on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def derive_seed(seed: int, *purpose: object) -> int:
    """Derive an independent seed for each `purpose`, so that random draws for one never affect another."""
    return int(digest(seed, *purpose)[:15], 16)
