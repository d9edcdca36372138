"""A server's models and limits, which are checked before any work."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

import msgspec

from biasfix.core.errors import ServerError
from biasfix.models.hub import Base
from biasfix.models.vllm.client import Client, RequestRefused

_CACHED = re.compile(r"models--([^/]+)/snapshots/([^/]+)/?$")  # a folder in the hub's cache


class _ModelCard(msgspec.Struct):
    id: str
    root: str | None = None
    parent: str | None = None
    max_model_len: int | None = None


class _ModelList(msgspec.Struct):
    data: list[_ModelCard]


class ServerInfo:
    def __init__(self, client: Client) -> None:
        cards = client.get("/v1/models", msgspec.json.Decoder(_ModelList).decode).data
        if (base := next((card for card in cards if not card.parent), None)) is None:
            raise ServerError(f"{client.url}: the server lists no model", "start it with `biasfix serve`")
        self._client = client
        self.adapters = {card.id for card in cards if card.parent}
        self.url = client.url
        self.name = base.id
        self.limit = base.max_model_len
        cached = _CACHED.search(base.root or "")
        self.source = cached[1].replace("--", "/") if cached else base.root or base.id  # a hub name or a folder
        self._revision = cached[2] if cached else None

    def require_base(self, base: Base) -> None:
        cached = _CACHED.search(base.name)
        wanted = cached[1].replace("--", "/") if cached else base.name
        same = self.source.lower() == wanted.lower()
        if self.source.startswith(("/", ".")):  # a copy in a folder is known by the folder's name, or the served one
            same |= PurePosixPath(self.source).name.lower() == PurePosixPath(wanted).name.lower() or self.name == wanted
        if same and self._revision and base.revision not in (None, self._revision):
            same, wanted = False, f"its commit {base.revision}"
        if not same:
            message = f"{self.url}: the server's base model is {self.source}, not {wanted}"
            raise ServerError(message, "start it with `biasfix serve`")

    def require_spare_slot(self) -> None:
        """With every LoRA slot full, vLLM silently answers for the base model with the last slot's adapter."""
        if not self.adapters:
            return
        # The number of slots is published only once the server has taken a step.
        self._client.complete([{"model": self.name, "prompt": [[0]], "max_tokens": 1, "logprob_token_ids": [0]}])
        slots = None
        with suppress(RequestRefused):
            slots = self._client.get("/metrics", re.compile(rb'max_lora="(\d+)"').search)
        if not slots or int(slots[1]) <= len(self.adapters):
            state = f"has {int(slots[1])} LoRA slots" if slots else "does not show its LoRA slots at /metrics"
            raise ServerError(
                f"{self.url}: the server {state}, and without a spare one it would answer with an adapter",
                f"start it with --max-loras {len(self.adapters) + 1} and its statistics on, as `biasfix serve` does",
            )
