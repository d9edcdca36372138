"""The local engine: int8 on ONNX Runtime for a CPU, or float32 on torch, with a GPU where there is one."""

import ctypes
import platform
import sys
from collections.abc import Callable
from functools import cached_property, partial

from biasfix.engines.common import Common, Voters, encoded, questioned
from biasfix.engines.decoding import Decoding
from biasfix.packs.manifest import Experts, Instructed
from biasfix.packs.pack import Pack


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
    from biasfix.engines import models

    return models.device().type != "cpu"


class LocalEngine(Common):
    window = 256

    def __init__(self, pack: Pack, precision: str | None, batch_size: int) -> None:
        super().__init__(pack, batch_size)
        self._int8 = precision == "int8" or (precision is None and not has_gpu())
        self._dtype = precision or "float32"

    def _load_voters(self, experts: Experts) -> Voters:
        if self._int8:
            from biasfix.engines.int8 import answerers, encoders

            if isinstance(experts, Instructed):
                return questioned(experts, partial(answerers.Answerers, self._pack, experts))
            return encoded(experts, encoders.voters(self._pack, experts, self._batch_size))
        from biasfix.engines import float32

        if isinstance(experts, Instructed):
            return questioned(experts, partial(float32.Answerers, self._pack, experts, self._batch_size, self._dtype))
        return encoded(experts, float32.Classifiers(self._pack, experts, self._batch_size))

    def _decode(self, decodings: list[Decoding]) -> None:
        self._decoder(decodings)

    @cached_property
    def _decoder(self) -> Callable[[list[Decoding]], None]:
        if self._int8:
            from biasfix.engines.int8.decoder import Decoder

            return Decoder(self._pack, self._pack.rewriter, self._batch_size)
        from biasfix.engines.float32 import Generator

        return Generator(self._pack, self._pack.rewriter, self._batch_size, self._dtype)
