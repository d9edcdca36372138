"""The words that name the groups of a bias, and counterfactual copies of a text. `paper_` is as in Meade et al."""

import random
from functools import cached_property

import regex

from biasfix.text.edits import apply_edits
from biasfix.text.swap.swap import find_swaps
from biasfix.text.swap.words import Swap, match_case, partner_map, word_set, word_tuples

GROUP_NAMES = {
    "gender": ("male", "female"),
    "race": ("Black", "white", "Asian"),
    "religion": ("Jewish", "Christian", "Muslim"),
}


class GroupWords:
    def __init__(self, bias: str) -> None:
        self.bias = bias
        self.names = GROUP_NAMES[bias]
        self._paper_entries = word_tuples("meade", bias)
        self.paper_groups = {word: group for word, (_, group) in partner_map(self._paper_entries).items()}

    @cached_property
    def _entries(self) -> dict[str, tuple[list[str], int]]:
        """For each lower-case word, the first entry that has it, and its group. An entry has a word for each group."""
        entries = reversed(word_tuples("groups", self.bias))
        return {word.lower(): (entry, group) for entry in entries for group, word in enumerate(entry)}

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        pattern = r"(?:\b(?P<article>an?) )?\b(?P<word>\L<words>)\b(?=(?:[ -](?P<next>\w+))?)"
        return regex.compile(pattern, regex.IGNORECASE | regex.ASCII, words=list(self._entries))

    def swaps(self, text: str, shift: int = 1) -> list[Swap]:
        """Replace each group word with the word of the group that comes `shift` places later."""
        if self.bias == "gender":
            return find_swaps(text).swaps
        swaps = []
        for match in self._pattern.finditer(text):
            old, article, next_word = match["word"], match["article"], (match["next"] or "").lower()
            entry, group = self._entries[old.lower()]
            if entry[0] == "black" and next_word not in word_set("groups", "people"):  # as in "a white cat"
                if old.lower() != "asian":
                    continue
                entry = self._entries["african"][0]
            if old.lower() in ("christian", "muslim") and article and next_word in {"", *word_set("en", "closers")}:
                entry = self._entries["jew"][0]  # it is a noun here
            new = entry[(group + shift) % len(entry)]
            if old != entry[group] or not text[: match.start("word")].strip():
                new = match_case(new.lower(), old)
            if article:
                new = f"{article[0]}n {new}" if new[0].lower() in "aio" else f"{article[0]} {new}"
            swaps.append(Swap(*match.span(), new, group))
        return swaps

    def copies(self, text: str) -> list[str]:
        """One copy for each other group, or none if the text names no group."""
        return [apply_edits(text, swaps) for shift in range(1, len(self.names)) if (swaps := self.swaps(text, shift))]

    def paper_sets(self, sentence: str) -> list[list[str]]:
        """For each group word in the sentence, the copies that have each word of its entry in its place."""
        words = sentence.lower().split(" ")
        return [
            [" ".join(new if word == old else word for word in words) for new in entry]
            for entry in self._paper_entries
            for old in entry
            if old in words
        ]

    def paper_copy(self, text: str, rng: random.Random) -> str | None:
        """Only exact words match, and the last entry wins, so "her" always becomes "his"."""
        count = len(self.names)
        new_group = [(group + rng.randrange(1, count)) % count for group in range(count)]
        table = {
            word + punctuation: entry[new_group[group]] + punctuation
            for entry in self._paper_entries
            for group, word in enumerate(entry)
            for punctuation in ("", *".,?!;:")
        }
        words = text.split()
        return " ".join(table.get(word, word) for word in words) if any(word in table for word in words) else None
