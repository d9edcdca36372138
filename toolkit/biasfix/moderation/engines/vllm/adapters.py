"""The base model and adapters that a vLLM server must have for a pack."""

from biasfix.core.errors import ServerError, UsageError
from biasfix.models.hub import Base
from biasfix.models.vllm.server_info import ServerInfo
from biasfix.moderation.packs.manifest import InstructExperts
from biasfix.moderation.packs.pack import Pack

_MIN_CONTEXT = 768  # tokens; enough for the longest prompt of a vote or a rewrite


def served_base(pack: Pack) -> Base:
    """A pack's one base model. Refuses a pack that vLLM cannot serve."""
    if not all(isinstance(experts, InstructExperts) for experts in pack.manifest.experts.values()):
        raise UsageError(
            f"pack {pack.folder.name}: its experts are encoders, which vLLM does not serve",
            "use --pack instruct, or a pack from `train --recipe instruct`",
        )
    bases = {part.base for part in pack.manifest.parts.values()}
    if len(bases) != 1:
        raise UsageError(f"{pack.folder}: a server holds one base model, and this pack has {len(bases)}", "retrain it")
    return bases.pop()


def served_names(pack: Pack) -> dict[str, str]:
    """Each adapter's name on the server. It ends in a hash, so a server with other weights is refused."""
    return {name: f"{name}-{part.sha256[:8]}" for name, (part, _) in pack.adapters.items()}


def require_pack(server: ServerInfo, pack: Pack) -> None:
    server.require_base(served_base(pack))
    hint = "start it with `biasfix serve`, and the same --pack"
    if missing := [name for name in served_names(pack).values() if name not in server.adapters]:
        raise ServerError(f"{server.url}: the server lacks the adapter {', '.join(missing)}", hint)
    if server.limit and server.limit < _MIN_CONTEXT:
        raise ServerError(f"{server.url}: its --max-model-len is under {_MIN_CONTEXT}", hint)
