"""Reading input: bytes become text, and text becomes rows."""
