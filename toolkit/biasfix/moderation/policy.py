"""A moderator's policy: the threshold, sentences that are allowed, and terms to flag, to pass or to keep."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from biasfix.core.files import StrPath
from biasfix.core.progress import log
from biasfix.core.seeds import digest
from biasfix.core.stored import read_versioned, write_json
from biasfix.moderation.packs.manifest import Probability
from biasfix.moderation.packs.pack import Pack
from biasfix.text.normalization import normalize
from biasfix.text.segments import segments
from biasfix.text.terms.finder import TermFinder, any_of

FORMAT = 1


class Policy(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    threshold: Probability | None = None
    allowed: list[str] = []
    keep: list[str] = []
    terms: dict[str, str | None] = {}  # further terms to flag, each with its neutral form or none
    silenced: list[str] = []  # terms of the word list that pass
    word_list: bool = True
    experts: str | None = None  # a hash of the experts that the threshold was fitted to
    fitted: dict[str, Any] = {}  # how it did on the reviewed rows; no code reads this

    @classmethod
    def open(cls, path: StrPath) -> "Policy":
        hint = "pass a policy made by `biasfix calibrate`, as JSON in UTF-8"
        return read_versioned(Path(path), cls, kind="policy", version=FORMAT, hint=hint)

    @property
    def fingerprint(self) -> str:
        """A hash of what changes records. Unused fields are left out, so that older journals still match."""
        about_terms = (self.terms, self.silenced, self.word_list)
        return digest(self.threshold, self.allowed, self.keep, *(about_terms if about_terms != ({}, [], True) else ()))

    def save(self, path: StrPath) -> None:
        write_json(Path(path), self)

    def warn_if_pack_differs(self, pack: Pack) -> None:
        if self.threshold is not None and self.experts not in (None, pack.experts_hash):
            log.warning("the policy's threshold was fitted to other experts; run `biasfix calibrate` again")


class Rules:
    """A policy's lists, normalized in the same way as the text that the experts read."""

    def __init__(self, policy: Policy) -> None:
        self._allowed = {match_key(segment.text) for text in policy.allowed for segment in segments(text)}
        self.terms = TermFinder(policy.terms, policy.silenced, word_list=policy.word_list)
        self._kept = any_of(list(filter(None, map(normalize, policy.keep))))

    def allows(self, sentence: str) -> bool:
        return bool(self._allowed) and match_key(sentence) in self._allowed

    def loses_a_term(self, old: str, new: str) -> bool:
        if self._kept is None:
            return False
        before, after = (Counter(self._kept.findall(normalize(text), overlapped=True)) for text in (old, new))
        return bool(before - after)


def match_key(sentence: str) -> str:
    """A key that is equal for two spellings of one sentence."""
    return normalize(sentence).rstrip(".!。 ")
