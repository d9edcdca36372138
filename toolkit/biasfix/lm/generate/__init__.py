"""Text from a causal model, with Self-Debias."""
