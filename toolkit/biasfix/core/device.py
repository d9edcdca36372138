"""The device that models run on, and their share of the CPU."""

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


def thread_limit() -> int | None:
    """The threads that a model may use, or None if it may have the whole machine.

    ONNX Runtime and torch count the machine's cores, even in a container that has a quota of one.
    """
    if (requested := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(requested) or None
    from joblib.externals.loky import cpu_count  # it reads the affinity, and the quota of cgroup v1 or v2

    return allowed if (allowed := cpu_count()) < (os.cpu_count() or 0) else None
