"""Fairness of classifiers on tables."""
