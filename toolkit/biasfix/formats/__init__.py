"""Reading, writing and downloading files of rows."""
