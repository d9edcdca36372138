"""Writing rows, with the fields that a job adds, in every format. `outputs` has the entry points."""
