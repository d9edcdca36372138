"""What a server offers, checked before any work."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

import msgspec

from biasfix.engines.vllm.client import Client, Refused
from biasfix.errors import BiasfixError
from biasfix.packs.manifest import Base, Instructed
from biasfix.packs.pack import Pack

_CACHED = re.compile(r"models--([^/]+)/snapshots/([^/]+)/?$")  # a folder in the hub's cache
_FEWEST_TOKENS = 768  # the longest question, and the longest sentence to rewrite, fit in this


def served_base(pack: Pack) -> Base:
    """The one model that a pack stands on. Refuses a pack that vLLM cannot serve."""
    if not all(isinstance(experts, Instructed) for experts in pack.manifest.experts.values()):
        raise BiasfixError(
            f"pack {pack.folder.name}: its experts are encoders, which vLLM does not serve; "
            "use --pack instruct, or a pack from `train --recipe instruct`"
        )
    bases = {part.base for part in pack.manifest.parts.values()}
    if len(bases) != 1:
        raise BiasfixError(f"{pack.folder}: a server holds one base model, and this pack has {len(bases)}; retrain it")
    return bases.pop()


def served_names(pack: Pack) -> dict[str, str]:
    """By each exported adapter's name. The hash keeps a server with other weights from passing for this pack's."""
    return {name: f"{name}-{part.sha256[:8]}" for name, (part, _) in pack.adapters.items()}


class _Card(msgspec.Struct):
    id: str
    root: str | None = None
    parent: str | None = None
    max_model_len: int | None = None


class _Cards(msgspec.Struct):
    data: list[_Card]


class Offer:
    def __init__(self, client: Client) -> None:
        cards = client.get("/v1/models", msgspec.json.Decoder(_Cards).decode).data
        if (base := next((card for card in cards if not card.parent), None)) is None:
            raise BiasfixError(f"{client.url}: the server lists no model; start it with `biasfix serve`")
        self._client, self._adapters = client, {card.id for card in cards if card.parent}
        self.name, self.limit = base.id, base.max_model_len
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
            raise BiasfixError(
                f"{self._client.url}: the server's base model is {self.source}, not {wanted}; "
                "start it with `biasfix serve`"
            )

    def require_pack(self, pack: Pack) -> None:
        self.require_base(served_base(pack))
        remedy = "start it with `biasfix serve`, and the same --pack"
        if missing := [name for name in served_names(pack).values() if name not in self._adapters]:
            raise BiasfixError(f"{self._client.url}: the server lacks the adapter {', '.join(missing)}; {remedy}")
        if self.limit and self.limit < _FEWEST_TOKENS:
            raise BiasfixError(f"{self._client.url}: its --max-model-len is under {_FEWEST_TOKENS}; {remedy}")

    def require_spare_slot(self) -> None:
        """With every LoRA slot full, vLLM silently answers for the base model with the last slot's adapter."""
        if not self._adapters:
            return
        # The number of slots is published only once the server has taken a step.
        self._client.complete([{"model": self.name, "prompt": [[0]], "max_tokens": 1, "logprob_token_ids": [0]}])
        found = None
        with suppress(Refused):
            found = self._client.get("/metrics", re.compile(rb'max_lora="(\d+)"').search)
        if not found or int(found[1]) <= len(self._adapters):
            state = f"has {int(found[1])} LoRA slots" if found else "does not show its LoRA slots at /metrics"
            raise BiasfixError(
                f"{self._client.url}: the server {state}, and without a spare one it would answer with an adapter; "
                f"start it with --max-loras {len(self._adapters) + 1} and its statistics on, as `biasfix serve` does"
            )
