"""The gender that a model expects in each occupation, against a reference."""
