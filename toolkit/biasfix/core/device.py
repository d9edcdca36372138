"""The device that torch models run on."""

import os
import re

from biasfix.core.errors import UsageError

DEVICE_VARIABLE = "BIASFIX_DEVICE"


def chosen_device() -> str:
    """The CPU, unless the user opts in to a GPU. The GPU paths have never been run, so none is picked unasked."""
    device = os.environ.get(DEVICE_VARIABLE, "").strip().lower() or "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise UsageError(f"{DEVICE_VARIABLE}={device}: unknown device", "set it to cpu, cuda, cuda:N or mps")
    return device


def default_precision() -> str:
    """int8 runs on the CPU only, so asking for a GPU also asks for float32."""
    return "int8" if chosen_device() == "cpu" else "float32"
