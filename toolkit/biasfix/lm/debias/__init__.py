"""Debiasing methods for language models, and the folders that hold their results."""
