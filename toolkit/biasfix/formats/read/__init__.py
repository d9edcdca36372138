"""Rows in: bytes to text, and text to rows."""
