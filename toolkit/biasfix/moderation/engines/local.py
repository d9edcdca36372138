"""The local engine: int8 on ONNX Runtime for a CPU, or float32 on torch, with a GPU where there is one."""

import ctypes
import platform
import sys
from collections.abc import Callable
from functools import cached_property, partial

from biasfix.moderation.engines.base import Common, Voters, encoded, questioned
from biasfix.moderation.engines.decoding import Decoding
from biasfix.moderation.packs.manifest import Experts, InstructExperts
from biasfix.moderation.packs.pack import Pack


def has_gpu() -> bool:
    """Asks torch only where a driver suggests a GPU, since importing it takes longer than a whole warm start."""
    if sys.platform == "darwin":
        if platform.machine() != "arm64":
            return False
    else:
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return False
    from biasfix.models.torch import models

    return models.device().type != "cpu"


class LocalEngine(Common):
    window = 256

    def __init__(self, pack: Pack, precision: str | None, batch_size: int) -> None:
        super().__init__(pack, batch_size)
        self._int8 = precision == "int8" or (precision is None and not has_gpu())
        self._dtype = precision or "float32"

    def _load_voters(self, experts: Experts) -> Voters:
        if self._int8:
            from biasfix.moderation.engines.int8 import encoders, instruct

            if isinstance(experts, InstructExperts):
                return questioned(experts, partial(instruct.Answerers, self._pack, experts))
            return encoded(experts, encoders.voters(self._pack, experts, self._batch_size))
        from biasfix.moderation.engines.torch import runners

        if isinstance(experts, InstructExperts):
            return questioned(experts, partial(runners.Answerers, self._pack, experts, self._batch_size, self._dtype))
        return encoded(experts, runners.Classifiers(self._pack, experts, self._batch_size))

    def _decode(self, decodings: list[Decoding]) -> None:
        self._decoder(decodings)

    @cached_property
    def _decoder(self) -> Callable[[list[Decoding]], None]:
        if self._int8:
            from biasfix.moderation.engines.int8.decoder import Decoder

            return Decoder(self._pack, self._pack.rewriter, self._batch_size)
        from biasfix.moderation.engines.torch.runners import Generator

        return Generator(self._pack, self._pack.rewriter, self._batch_size, self._dtype)
