"""Counterfactual copies of text: each word for one group is replaced by its partner."""
