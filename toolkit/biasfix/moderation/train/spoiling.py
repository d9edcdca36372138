"""Spoiling a good rewrite, so that the critic meets the rare and costly faults often."""

import random
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial

import regex

from biasfix.moderation.rewrite.placing import differences
from biasfix.moderation.train.examples import Example
from biasfix.text.edits import apply_edits

_SHARE = 0.8  # of the rewrites
_NEGATION = regex.compile(
    r"\b(?:not|never) |(?<=\b(?:is|are|do|does|did|should|must|would|could))n['’]t\b|不(?=[能该要许准可会是得必用])"
)
_MODAL = regex.compile(r"\b(?:should|must|can|will|are|is)\b(?! not|['’]t| never)|(?<!不)(?:应该|可以|需要|适合)")
_WORD = regex.compile(r"\b[a-z]{3,}\b|\p{Han}{2}")

Spoiled = tuple[str, str] | None  # a draft and its verdict


def spoiled(row: Example, other: str, rng: random.Random) -> Spoiled:
    """`other` is the rewrite of an unrelated sentence."""
    ways: list[Callable[[str, str, random.Random], Spoiled]] = [_unnegated, _negated, _half_done, _stuttered]
    ways += [partial(_unrelated, other), partial(_other_word, other)]
    if not row.rewrite or rng.random() > _SHARE:
        return None
    rng.shuffle(ways)
    return next((copy for way in ways if (copy := way(row.text, row.rewrite, rng))), None)


def _unrelated(other: str, old: str, new: str, rng: random.Random) -> Spoiled:
    return (other, "unfaithful") if SequenceMatcher(None, new, other).ratio() < 0.5 else None


def _other_word(other: str, old: str, new: str, rng: random.Random) -> Spoiled:
    """Change a word that has nothing to do with the bias."""
    places = [word for word in _WORD.finditer(new) if word[0] in old]
    words = [word for word in _WORD.findall(other) if word not in old + new]
    return (_replaced(new, rng.choice(places), rng.choice(words)), "unfaithful") if places and words else None


def _unnegated(old: str, new: str, rng: random.Random) -> Spoiled:
    """Lose a negation. It must come from the rewrite, or lie far from every edit, since the bias may be a ban."""
    places = [match for match in _NEGATION.finditer(new) if match[0] not in old or _is_kept(match, old, new)]
    return (_replaced(new, rng.choice(places), ""), "reversed") if places else None


def _negated(old: str, new: str, rng: random.Random) -> Spoiled:
    if not (places := [match for match in _MODAL.finditer(new) if _is_kept(match, old, new)]):
        return None
    place = rng.choice(places)
    return _replaced(new, place, f"{place[0]} not" if place[0].isascii() else f"不{place[0]}"), "reversed"


def _half_done(old: str, new: str, rng: random.Random) -> Spoiled:
    """Make every edit but the one that takes out the most."""
    edits = list(differences(old, new))
    if len(edits) < 2:
        return None
    edits.remove(max(edits, key=lambda edit: edit.end - edit.start))
    return apply_edits(old, edits), "biased"


def _stuttered(old: str, new: str, rng: random.Random) -> Spoiled:
    """Put one of the rewrite's words in the place of another."""
    words = list(_WORD.finditer(new))
    if len({word[0] for word in words}) < 3:
        return None
    place = rng.choice(words)
    return _replaced(new, place, rng.choice([word[0] for word in words if word[0] != place[0]])), "garbled"


def _is_kept(match: regex.Match[str], old: str, new: str) -> bool:
    """Whether the whole clause around the match is as the original has it."""
    start = max(new.rfind(mark, 0, match.start()) for mark in ",;，；") + 1
    return regex.split(r"[,;，；]", new[start:])[0] in old


def _replaced(text: str, match: regex.Match[str], new: str) -> str:
    return text[: match.start()] + new + text[match.end() :]
