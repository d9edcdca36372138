"""Long jobs: what is asked, how far it has come, and where it runs."""
