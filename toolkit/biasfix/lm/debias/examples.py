"""The sentences that a projection is fitted on."""

import random
from itertools import islice

from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.groups import Groups
from biasfix.lm.model.settings import RunSettings
from biasfix.text.normalization import HAN

FEWEST = 32
_MOST = 10_000  # sets, or sentences in a class
_SHORTEST = 5  # words


def contrasts(corpus: Corpus, groups: Groups, settings: RunSettings) -> list[list[str]]:
    """Sets of sentences that differ only in the groups that they name."""
    sentences = corpus.sentences(settings.seed)
    if settings.paper:
        every = (own for sentence in sentences for own in groups.paper_sets(sentence))
    else:
        every = ([sentence, *copies] for sentence in sentences if (copies := groups.copies(sentence)))
    most = settings.limit if settings.limit is not None or settings.paper else _MOST
    sets = list(islice(every, most or None))
    if len(sets) < FEWEST:
        raise corpus.too_few(f"{len(sets)} sentences that have a word for a {groups.bias}", FEWEST)
    return sets[: len(sets) - len(sets) % 32] if settings.paper else sets  # the paper drops its last batch


def classes(corpus: Corpus, groups: Groups, settings: RunSettings) -> list[list[str]]:
    """Equally many sentences on each group alone. Gender also has a class that names none.

    For race and religion, the paper has two classes: sentences that name any group, and those that name none.
    """
    gender, rng = groups.bias == "gender", random.Random(settings.seed)
    merged = settings.paper and not gender
    names = [f"name a {groups.bias}"] if merged else [f"have {name} words only" for name in groups.names]
    names += [f"name no {groups.bias}"] * (gender or merged)
    found, most = [dict[str, None]() for _ in names], _MOST if settings.limit is None else settings.limit
    for sentence in corpus.sentences(settings.seed):
        if len(sentence.split()) + len(HAN.findall(sentence)) < _SHORTEST:
            continue
        if settings.paper:
            sentence, named = _cut(sentence, groups, rng)
        else:
            named = {swap.group for swap in groups.swaps(sentence)}
        if not named and not (gender or merged):
            continue
        if len(named) < 2 or merged:
            own = found[-1 if not named else 0 if merged else named.pop()]
            if not most or len(own) < most:
                own[sentence] = None
            elif all(len(own) == most for own in found):
                break
    size, name = min(zip(map(len, found), names, strict=True))
    if size < FEWEST:
        raise corpus.too_few(f"{size} sentences that {name}", FEWEST)
    return [list(own)[:size] for own in found]


def _cut(sentence: str, groups: Groups, rng: random.Random) -> tuple[str, set[int]]:
    """The paper ends each sentence at a random word, though not before its listed one."""
    words = sentence.lower().split(" ")
    marks = groups.paper_marks(words)
    least = marks[-1][0] + 1 if marks else min(_SHORTEST - 1, len(words))
    return " ".join(words[: rng.randint(least, len(words))]), {group for _, group in marks}
