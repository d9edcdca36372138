"""Downloading public data sets from their authors' repositories."""
