"""The words that name the groups of a bias, and counterfactual copies: done soundly, or as Meade et al. did them."""

import random
from functools import cached_property

import regex

from biasfix.core.errors import BiasfixError
from biasfix.text.edits import apply_edits
from biasfix.text.swap.swap import find_swaps
from biasfix.text.swap.words import Swap, match_case, partner_map, word_set, word_tuples

_NAMES = {
    "gender": ("male", "female"),
    "race": ("Black", "white", "Asian"),
    "religion": ("Jewish", "Christian", "Muslim"),
}
_PUNCTUATION = ".,?!;:"


class Groups:
    def __init__(self, bias: str) -> None:
        if bias not in _NAMES:
            raise BiasfixError(f"--bias {bias}: there are word lists for {', '.join(_NAMES)}; choose one")
        self.bias, self.names, self.entries = bias, _NAMES[bias], word_tuples("meade", bias)
        self._paper = partner_map(self.entries)

    @cached_property
    def _tuples(self) -> dict[str, tuple[list[str], int]]:
        """Each lower-case word's first tuple, and its place there."""
        entries = reversed(word_tuples("groups", self.bias))
        return {word.lower(): (entry, group) for entry in entries for group, word in enumerate(entry)}

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        pattern = r"(?:\b(?P<article>an?) )?\b(?P<word>\L<words>)\b(?=(?:[ -](?P<next>\w+))?)"
        return regex.compile(pattern, regex.IGNORECASE | regex.ASCII, words=list(self._tuples))

    def swaps(self, text: str, shift: int = 1) -> list[Swap]:
        """Every listed word gives way to its partner, `shift` groups on."""
        if self.bias == "gender":
            return find_swaps(text).swaps
        found = []
        for match in self._pattern.finditer(text):
            old, following = match["word"], (match["next"] or "").lower()
            entry, group = self._tuples[old.lower()]
            if entry[0] == "black" and following not in word_set("groups", "people"):
                if old.lower() != "asian":
                    continue
                entry = self._tuples["african"][0]
            if (
                old.lower() in ("christian", "muslim")
                and match["article"]
                and following in {"", *word_set("en", "closers")}
            ):
                entry = self._tuples["jew"][0]
            new, opens = entry[(group + shift) % len(entry)], not text[: match.start("word")].strip()
            new = new if old == entry[group] and not opens else match_case(new.lower(), old)
            article = match["article"] and f"{match['article'][0]}{'n' * (new[0].lower() in 'aio')} "
            found.append(Swap(*match.span(), (article or "") + new, group))
        return found

    def copies(self, text: str) -> list[str]:
        """One for each other group, or none if the text names no group."""
        swaps = (self.swaps(text, shift) for shift in range(1, len(self.names)))
        return [apply_edits(text, own) for own in swaps if own]

    def paper_marks(self, words: list[str]) -> list[tuple[int, int]]:
        """The place and the group of each listed word."""
        return [(place, self._paper[word][1]) for place, word in enumerate(words) if word in self._paper]

    def paper_sets(self, sentence: str) -> list[list[str]]:
        """For each listed word found, the sentence with each member of that word's tuple in its place."""
        words = sentence.lower().split(" ")
        return [
            [" ".join(member if own == word else own for own in words) for member in entry]
            for entry in self.entries
            for word in entry
            if word in words
        ]

    def paper_copy(self, text: str, rng: random.Random) -> str | None:
        """Only exact words match, and the last tuple wins: "her" always becomes "his"."""
        count = len(self.names)
        goes_to = [(group + rng.randrange(1, count)) % count for group in range(count)]
        table = {
            word + mark: entry[goes_to[group]] + mark
            for entry in self.entries
            for group, word in enumerate(entry)
            for mark in ("", *_PUNCTUATION)
        }
        words = text.split()
        return " ".join(table.get(word, word) for word in words) if any(word in table for word in words) else None
