"""Measuring the bias of a language model, and its quality."""
