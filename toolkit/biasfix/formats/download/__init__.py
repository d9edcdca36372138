"""Public data sets, fetched from their own repositories."""
