"""One run at a time on an output."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from biasfix.core.errors import OutputError

CHECKPOINTS = "checkpoints"


@contextmanager
def exclusive(lock_file: Path, output: Path) -> Iterator[None]:
    """Hold the lock for `output`, or refuse at once if another run holds it. The lock file is removed afterwards."""
    lock = FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise OutputError(f"another run is writing {output}", "wait for it, or pass another -o") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            lock_file.unlink()


@contextmanager
def checkpoint_folder(output: Path) -> Iterator[Path]:
    """Lock the folder `output`, and yield its subfolder for checkpoints. Folders that end up empty are removed."""
    is_new = not output.exists()
    folder = output / CHECKPOINTS
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with exclusive(folder / "lock", output):
            yield folder
    finally:
        with suppress(OSError):  # rmdir refuses a folder that has anything in it
            folder.rmdir()
            if is_new:
                output.rmdir()
