"""Gaps between groups in a classifier's results."""
