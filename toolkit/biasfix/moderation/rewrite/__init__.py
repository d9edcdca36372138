"""Candidates for flagged sentences, and the edits that they make."""
