"""The errors that users are meant to see. Code tells them apart by class, never by wording."""


class BiasfixError(Exception):
    """The base class. `message` names the cause, and `hint` says how to fix it. Together they print as one line."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}; {self.hint}" if self.hint else self.message

    def add_hint(self, hint: str) -> None:
        """Tell the user one more thing to do, such as where the finished rows are."""
        self.hint = f"{self.hint}; {hint}" if self.hint else hint


class UsageError(BiasfixError):
    """An option or argument is invalid, or two of them conflict."""


class InputError(BiasfixError):
    """An input file or row cannot be read or used."""


class OutputError(BiasfixError):
    """The output cannot be written, or would replace something that must be kept."""


class StoredFileError(BiasfixError):
    """A pack, policy, journal or intervention is missing, damaged, or from a newer release."""


class ModelError(BiasfixError):
    """A pretrained model is missing, or cannot do what was asked of it."""


class DownloadError(BiasfixError):
    """A model or a data set cannot be downloaded."""


class ServerError(BiasfixError):
    """A model server or a Ray cluster cannot be reached, or refuses the work."""


class MissingExtraError(BiasfixError):
    """The job needs an optional dependency that is not installed."""


def first_line(error: BaseException) -> str:
    """A library's exception, short enough to quote in a message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
