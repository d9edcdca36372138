"""Labelled rows in, pack out."""
