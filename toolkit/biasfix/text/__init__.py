"""Text to sentences, each with its language."""
