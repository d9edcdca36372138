"""Records out, for programs and for people."""
