"""Gendered job titles and generic-man words, found by a word list."""
