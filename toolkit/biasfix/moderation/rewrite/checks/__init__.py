"""The checks that a rewrite must pass."""
