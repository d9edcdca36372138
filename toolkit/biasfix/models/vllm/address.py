"""Whether a job uses a server, and which."""

from biasfix.core.defaults import URL
from biasfix.core.errors import UsageError


def server_url(engine: str, url: str | None) -> str | None:
    """The server's address, or None for the local engine."""
    if engine not in ("local", "vllm"):
        raise UsageError(f"engine {engine!r}: unknown", "use local or vllm")
    if engine == "vllm":
        return URL if url is None else url
    if url is not None:
        raise UsageError("--url: the local engine uses no server", "add --engine vllm")
    return None
