"""The language model under study, with or without an intervention."""
