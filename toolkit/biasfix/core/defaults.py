"""Defaults that the command line shows. They are here so that --help imports no model library."""

BATCH_SIZE = 32
URL = "http://127.0.0.1:8000"
MIN_CONFIDENCE = 0.75  # from here, nine in ten rewrites of written development sentences were accepted
