"""A moderator's policy: the threshold, sentences that are allowed, and terms that a rewrite must keep."""

import logging
import os
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
import regex

from biasfix.core.errors import BiasfixError
from biasfix.core.files import atomic
from biasfix.moderation.packs.manifest import Probability
from biasfix.moderation.packs.pack import Pack
from biasfix.text.normalization import normalize
from biasfix.text.segments import pieces

FORMAT = 1


class _Version(msgspec.Struct):
    format: int


class Policy(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    threshold: Probability | None = None
    allowed: list[str] = []
    keep: list[str] = []
    experts: str | None = None  # a hash of the experts that the threshold was fitted to
    fitted: dict[str, Any] = {}  # how it did on the reviewed rows; for people only

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Policy":
        try:
            content = Path(path).read_text(encoding="utf-8-sig")
            if (version := msgspec.json.decode(content, type=_Version).format) != FORMAT:
                raise BiasfixError(f"{path}: policy format {version}, but this release reads {FORMAT}; upgrade biasfix")
            return msgspec.json.decode(content, type=cls)
        except OSError as error:
            raise BiasfixError(f"{path}: {error.strerror}; give a policy made by `biasfix calibrate`") from error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BiasfixError(f"{path}: not a policy ({error}); mend it, as JSON in UTF-8") from error

    def warn_if_pack_differs(self, pack: Pack) -> None:
        if self.threshold is not None and self.experts not in (None, pack.experts_hash):
            message = (
                "the policy's threshold was fitted to other experts than this pack's; run `biasfix calibrate` again"
            )
            logging.getLogger("biasfix").warning(message)

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


class Rules:
    """A policy's lists, in the form in which the experts read text."""

    def __init__(self, policy: Policy) -> None:
        self._allowed = {match_key(piece.text) for text in policy.allowed for piece in pieces(text)}
        terms = list(filter(None, map(normalize, policy.keep)))
        edge = r"(?:(?<![a-z0-9])|(?![a-z0-9]))"  # anywhere but inside an English word
        self._terms = regex.compile(rf"{edge}\L<terms>{edge}", terms=terms) if terms else None

    def allows(self, sentence: str) -> bool:
        return bool(self._allowed) and match_key(sentence) in self._allowed

    def loses_a_term(self, old: str, new: str) -> bool:
        if self._terms is None:
            return False
        before, after = (Counter(self._terms.findall(normalize(text), overlapped=True)) for text in (old, new))
        return bool(before - after)


def match_key(sentence: str) -> str:
    """What two spellings of one sentence share."""
    return normalize(sentence).rstrip(".!。 ")
