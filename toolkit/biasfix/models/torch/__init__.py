"""Loading and training models with torch. It needs the `torch` extra."""
