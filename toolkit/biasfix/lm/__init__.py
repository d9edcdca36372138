"""Audit and debias language models. It needs the `torch` extra."""
