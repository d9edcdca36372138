"""A client for a vLLM server."""
