"""The error that users are meant to see."""


class BiasfixError(Exception):
    """Bad usage or input. The message is one line that names the cause and the remedy."""


class Unavailable(BiasfixError):
    """A model is neither on this machine nor within reach, or cannot be run in int8."""


def first_line(error: BaseException) -> str:
    """A library's exception, short enough to quote in a message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
