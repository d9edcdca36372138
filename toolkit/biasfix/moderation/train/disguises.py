"""Disguised copies of training sentences, spelled as people do to get past a filter."""

import random
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable

import regex
from pypinyin import lazy_pinyin

from biasfix.core.files import shipped
from biasfix.text.normalization import HAN

_WORD = r"\L<key_words>(?![a-z])|[a-z]{3,}|\p{Han}(?:(?!\L<key_words>)\p{Han})?"
_LOOK_ALIKES = {"a": "4@", "e": "3", "i": "1!", "o": "0", "s": "5$", "t": "7", "l": "1I"}
_SEPARATORS = [" ", ".", "-", "*", "_", "/", "~", "·", "|", "...", "🌸"]
_KEY_WORD_RATE = 0.85  # people hide the words that a filter would look for
_OTHER_RATES = (0.0, 0.1, 0.2, 0.5)
_HASHTAG_WORDS = 8  # at most
_HASHTAG_RATE = 0.3


class Disguiser:
    """`texts` supply the characters from which homophones are drawn."""

    def __init__(self, texts: Iterable[str], rng: random.Random) -> None:
        self._rng = rng
        self._spellings = tomllib.loads(shipped("data/words/disguises.toml").read_text(encoding="utf-8"))
        self._word = regex.compile(_WORD, regex.IGNORECASE, key_words=list(self._spellings))
        self._homophones = defaultdict(list)
        for character in sorted(set(HAN.findall("".join(texts)))):
            self._homophones[lazy_pinyin(character)[0]].append(character)

    def __call__(self, text: str) -> str:
        rng = self._rng
        ways: list[Callable[[str], str]]
        if HAN.search(text):
            ways = [self._pinyin, self._pinyin, self._homophone, self._homophone, self._separated]
        elif len(text.split()) <= _HASHTAG_WORDS and rng.random() < _HASHTAG_RATE:
            return "#" + regex.sub(r"\W", "", text.lower())
        else:
            ways = [self._look_alike, self._look_alike, self._starred, self._misspelled, self._separated]
        way, rate = rng.choice(ways), rng.choice(_OTHER_RATES)

        def disguised(match: regex.Match[str]) -> str:
            word = match[0]
            if word.lower() not in self._spellings:
                return way(word) if rng.random() < rate else word
            if rng.random() > _KEY_WORD_RATE:
                return word
            return rng.choice(self._spellings[word.lower()]) if rng.random() < 0.4 else way(word)

        return self._word.sub(disguised, text)

    def _look_alike(self, word: str) -> str:
        return "".join(self._rng.choice(letter + 2 * _LOOK_ALIKES.get(letter, "")) for letter in word)

    def _starred(self, word: str) -> str:
        return regex.sub(r"(?<=.)[aeiou]", self._rng.choice(["*", "*", "", "x", "_"]), word, count=1)

    def _misspelled(self, word: str) -> str:
        at = self._rng.randrange(1, len(word))
        stretched, swapped = word[at] * self._rng.randint(2, 4), word[at : at + 2][::-1]
        return self._rng.choice([word[:at] + stretched + word[at + 1 :], word[:at] + swapped + word[at + 2 :]])

    def _separated(self, word: str) -> str:
        at, separator = self._rng.randint(1, len(word)), self._rng.choice(_SEPARATORS)
        return self._rng.choice([separator.join(word), word[:at] + separator + word[at:]])

    def _pinyin(self, word: str) -> str:
        syllables = lazy_pinyin(word)
        whole, initials = self._rng.choice(["", " "]).join(syllables), "".join(part[0] for part in syllables)
        return self._rng.choice([f" {whole} ", whole, syllables[0] + word[1:], word[:-1] + syllables[-1], initials])

    def _homophone(self, word: str) -> str:
        at = self._rng.randrange(len(word))
        return word[:at] + self._rng.choice(self._homophones[lazy_pinyin(word[at])[0]] or [word[at]]) + word[at + 1 :]
