"""How the library tells its caller what it is doing. It never prints."""

import logging
from collections.abc import Callable

# Called with the name of a stage, the steps done, and the total steps.
Progress = Callable[[str, int, int], None]

# The command line prints everything from INFO up on standard error, and with --quiet only errors.
log = logging.getLogger("biasfix")


def no_progress(stage: str, done: int, total: int) -> None:
    """The default `Progress`, which shows nothing."""
