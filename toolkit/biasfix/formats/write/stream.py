"""An output that another program reads, and may close before the end."""

import errno
import io
import sys
from typing import Any


class ClosedOutputError(BrokenPipeError):
    """The output's reader has all that it wants, as with `| head`. Any other broken pipe is a failure."""


class OutputStream(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            is_closed_on_windows = error.errno == errno.EINVAL and sys.platform == "win32"
            if isinstance(error, BrokenPipeError) or is_closed_on_windows:
                raise ClosedOutputError(errno.EPIPE, error.strerror) from error
            raise
