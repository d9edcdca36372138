"""The command line: a thin layer over the Python interface. This file decides how a run ends.

It imports next to nothing, so that a library that fails to load is reported like any other failure.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from biasfix.cli.streams import say, standard_streams
from biasfix.core.errors import BiasfixError, first_line
from biasfix.formats.write.stream import ClosedOutputError

_FAILED = 2  # never 0 or 1, which are the verdicts of --check


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. With no `arguments`, it takes them from the process, which it then owns."""
    with standard_streams():
        try:
            with _native_exits_fail() if arguments is None else nullcontext():
                code = _run(arguments)
        except ClosedOutputError:
            code = 0
        except KeyboardInterrupt:
            code = 130
        except BaseException as error:  # a panic in a Rust library is no Exception
            say(_describe(error))
            if os.environ.get("BIASFIX_TRACEBACK") and not isinstance(error, BiasfixError | OSError):
                sys.__excepthook__(type(error), error, error.__traceback__)
            code = _FAILED
    sys.exit(code)


def _run(arguments: Sequence[str] | None) -> int:
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from typer import Exit

    from biasfix.cli.commands import app
    from biasfix.cli.messages import notes_on_stderr

    try:
        with notes_on_stderr():
            # On Windows, typer would expand variables and patterns in every argument, those of --text too.
            app(arguments, prog_name="biasfix", windows_expand_args=False)
    except SystemExit as stop:
        # typer and rich also exit, with 1, after a closed pipe or an EOFError.
        if stop.code in (None, 0, 1) and not isinstance(stop.__context__, Exit):
            raise stop.__context__ or stop from None
        if not stop.code:
            sys.stdout.flush()
        return int(stop.code or 0)
    return 0


def _describe(error: BaseException) -> str:
    if isinstance(error, BiasfixError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; free some, raise this process's limit, or lower --batch-size"
    # torch is not imported here. It has a class for this on CUDA, but on MPS it raises a plain RuntimeError.
    if type(error).__name__ == "OutOfMemoryError" or str(error).startswith("MPS backend out of memory"):
        return "the GPU is out of memory; lower --batch-size, use a smaller model, or unset BIASFIX_DEVICE"
    if isinstance(error, BrokenPipeError):
        return "a worker or a server closed its connection before the work was done; run the command again"
    if isinstance(error, OSError):
        hint = "check the path, its permissions and free space"
        return f"{error.filename or 'output'}: {error.strerror or error}; {hint}"
    cause = f"{type(error).__name__}: {first_line(error)}"
    return f"unexpected failure ({cause}); unless memory is short, report it with the output under BIASFIX_TRACEBACK=1"


@contextmanager
def _native_exits_fail() -> Iterator[None]:
    """OpenBLAS and OpenMP call C's exit(1) when memory is short. With glibc, an exit handler can change that code."""
    import ctypes

    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "on_exit"):
        yield
        return
    libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(_FAILED), None)
    try:
        yield
    finally:
        libc.on_exit(libc["_exit"], None)  # a handler cannot be removed, but this one runs first, with the true code
