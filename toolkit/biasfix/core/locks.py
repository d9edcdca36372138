"""One run at a time on an output. Every command that writes holds `exclusive` from before its work until it is done."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from biasfix.core.errors import OutputError
from biasfix.core.files import StrPath, real_path

CHECKPOINTS = "checkpoints"


@contextmanager
def exclusive(output: StrPath | None) -> Iterator[None]:
    """Hold the lock of a file or a folder, or refuse at once if another run holds it. With no output, do nothing."""
    if not output:
        yield
        return
    path = real_path(output)
    lock_file = path / ".biasfix.lock" if path.is_dir() else path.with_name(f".{path.name}.lock")
    lock = FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise OutputError(f"another run is writing {output}", "wait for it, or write to another place") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there filelock removes the file
            lock_file.unlink()  # before the release, or the file might already be the next run's lock
        lock.release()


@contextmanager
def checkpoint_folder(output: Path) -> Iterator[Path]:
    """Lock the folder `output`, and yield its subfolder for checkpoints. Folders that end up empty are removed."""
    is_new = not output.exists()
    folder = output / CHECKPOINTS
    output.mkdir(parents=True, exist_ok=True)
    try:
        with exclusive(output):
            folder.mkdir(exist_ok=True)
            try:
                yield folder
            finally:
                _remove_if_empty(folder)
    finally:
        if is_new:
            _remove_if_empty(output)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
