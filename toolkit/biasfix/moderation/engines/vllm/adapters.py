"""The base model and adapters that a vLLM server must have for a pack."""

from biasfix.core.errors import BiasfixError
from biasfix.models.hub import Base
from biasfix.models.vllm.server_info import ServerInfo
from biasfix.moderation.packs.manifest import InstructExperts
from biasfix.moderation.packs.pack import Pack

_FEWEST_TOKENS = 768  # the longest question, and the longest sentence to rewrite, fit in this


def served_base(pack: Pack) -> Base:
    """The one model that a pack stands on. Refuses a pack that vLLM cannot serve."""
    if not all(isinstance(experts, InstructExperts) for experts in pack.manifest.experts.values()):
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


def require_pack(server: ServerInfo, pack: Pack) -> None:
    server.require_base(served_base(pack))
    remedy = "start it with `biasfix serve`, and the same --pack"
    if missing := [name for name in served_names(pack).values() if name not in server.adapters]:
        raise BiasfixError(f"{server.url}: the server lacks the adapter {', '.join(missing)}; {remedy}")
    if server.limit and server.limit < _FEWEST_TOKENS:
        raise BiasfixError(f"{server.url}: its --max-model-len is under {_FEWEST_TOKENS}; {remedy}")
