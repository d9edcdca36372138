"""Training a pack on labelled rows. Start reading at api.py."""
