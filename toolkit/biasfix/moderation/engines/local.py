"""The local engine: int8 on ONNX Runtime, or float32 and bfloat16 on torch."""

from collections.abc import Callable
from functools import cached_property

from biasfix.core.device import default_precision
from biasfix.core.extras import require_extra
from biasfix.moderation.engines.base import BaseEngine, Forward
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.engines.staged import Stages
from biasfix.moderation.packs.manifest import Experts, InstructExperts
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import VotePrompt


class LocalEngine(BaseEngine):
    window = 256

    def __init__(self, pack: Pack, precision: str | None, batch_size: int) -> None:
        super().__init__(pack, batch_size)
        self._dtype = precision or default_precision()
        self._int8 = self._dtype == "int8"
        if not self._int8:
            require_extra("torch", f"precision {self._dtype}")

    def _load_stages(self, experts: Experts) -> Stages:
        if self._int8:
            from biasfix.moderation.engines.int8 import encoders

            return encoders.Classifiers(self._pack, experts, self._batch_size)
        from biasfix.moderation.engines.torch import runners

        return runners.Classifiers(self._pack, experts, self._batch_size)

    def _load_instruct(self, experts: InstructExperts, prompt: VotePrompt) -> Forward:
        if self._int8:
            from biasfix.moderation.engines.int8 import decoders

            return decoders.InstructVoters(self._pack, experts, prompt)
        from biasfix.moderation.engines.torch import runners

        return runners.InstructVoters(self._pack, experts, self._batch_size, self._dtype, prompt)

    def _decode(self, decodings: list[Decoding]) -> None:
        self._decoder(decodings)

    @cached_property
    def _decoder(self) -> Callable[[list[Decoding]], None]:
        if self._int8:
            from biasfix.moderation.engines.int8 import decoders

            return decoders.Decoder(self._pack, self._batch_size)
        from biasfix.moderation.engines.torch import runners

        return runners.Decoder(self._pack, self._batch_size, self._dtype)
