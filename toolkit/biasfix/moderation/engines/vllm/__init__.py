"""The vllm engine, and the server that it speaks to over HTTP."""
