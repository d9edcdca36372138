"""The chat engine's own options, as a value that can be hashed for a journal or sent to another machine."""

from dataclasses import dataclass
from pathlib import Path

from biasfix.core.errors import InputError, UsageError
from biasfix.core.files import StrPath, shipped

_PROMPTS = ("chat-rewrite.txt", "chat-opinion.txt")


@dataclass(frozen=True)
class ChatSettings:
    model: str
    second_opinion: bool
    rewrite_prompt: str
    opinion_prompt: str


def chat_settings(engine: str, model: str | None, second_opinion: bool, prompts: StrPath | None) -> ChatSettings | None:
    """None for any other engine."""
    if engine != "chat":
        if given := [
            flag
            for flag, value in {"model": model, "second-opinion": second_opinion, "prompts": prompts}.items()
            if value
        ]:
            raise UsageError(f"--{given[0]}: it is for a chat server", "add --engine chat --url URL --model NAME")
        return None
    if not model:
        raise UsageError("--engine chat: no model is named", "pass --model with the name that the server knows")
    own = [] if prompts is None else [name for name in _PROMPTS if Path(prompts, name).is_file()]
    if prompts is not None and not own:
        raise UsageError(f"--prompts {prompts}: no prompt there", f"pass a folder with {' or '.join(_PROMPTS)}")
    paths = (Path(prompts or "", name) if name in own else shipped(f"prompts/{name}") for name in _PROMPTS)
    return ChatSettings(model, second_opinion, *map(_read, paths))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8", "save it as UTF-8") from error
