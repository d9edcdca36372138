"""The local engine on torch, for float32 and bfloat16. It needs the `torch` extra."""
