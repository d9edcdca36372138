"""The size limits of input."""

MAX_TEXT = 1 << 20  # bytes of UTF-8
MAX_ROW = 8 * MAX_TEXT  # characters; JSON can spend six on one byte of text
MAX_DEPTH = 100
