"""Stable hashes, and seeds for random generators."""

import hashlib

import msgspec


def digest(*values: object) -> str:
    """A short hash of JSON-like values that is the same in every process."""
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:16]


def seed_from(*values: object) -> int:
    return int(digest(*values), 16) >> 1


def unsigned(seed: int, bits: int = 64) -> int:
    """Any integer as a seed that libraries accept. numpy and torch take 64 bits, and scikit-learn 32."""
    return seed % (1 << bits)
