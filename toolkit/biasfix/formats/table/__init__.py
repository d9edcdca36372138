"""A table that is read more than once, and its columns as categories or numbers."""
