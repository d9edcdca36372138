"""The sentences that a projection is fitted on."""

import random
from itertools import islice

from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.groups import GroupWords
from biasfix.lm.model.settings import RunSettings
from biasfix.text.normalization import HAN

_DEFAULT_LIMIT = 10_000  # sets, or sentences in a class
_MIN_WORDS = 5
_PAPER_BATCH = 32  # the paper's code drops its last, incomplete batch


def contrast_sets(corpus: Corpus, settings: RunSettings) -> list[list[str]]:
    """Sets of sentences that differ only in the groups that they name."""
    groups = GroupWords(settings.bias)
    sentences = corpus.sentences(settings.seed)
    if settings.paper:
        candidates = (contrast for sentence in sentences for contrast in groups.paper_sets(sentence))
    else:
        candidates = ([sentence, *copies] for sentence in sentences if (copies := groups.copies(sentence)))
    limit = _DEFAULT_LIMIT if settings.limit is None and not settings.paper else settings.limit
    sets = list(islice(candidates, limit or None))
    corpus.require_enough(len(sets), f"sentences that have a word for a {groups.bias}")
    return sets[: len(sets) - len(sets) % _PAPER_BATCH] if settings.paper else sets


def sentence_classes(corpus: Corpus, settings: RunSettings) -> list[list[str]]:
    """Classes of equal size: for each group, sentences that name only that group. Gender also has a neutral class.

    For race and religion, the paper has two classes: sentences that name any group, and those that name none.
    """
    groups = GroupWords(settings.bias)
    rng = random.Random(settings.seed)
    merged = settings.paper and groups.bias != "gender"
    labels = [f"name a {groups.bias}"] if merged else [f"have {name} words only" for name in groups.names]
    if has_neutral := merged or groups.bias == "gender":
        labels.append(f"name no {groups.bias}")
    classes = [dict[str, None]() for _ in labels]  # each is an ordered set
    limit = _DEFAULT_LIMIT if settings.limit is None else settings.limit
    for sentence in corpus.sentences(settings.seed):
        if len(sentence.split()) + len(HAN.findall(sentence)) < _MIN_WORDS:
            continue
        if settings.paper:
            sentence, named = _cut_as_in_paper(sentence, groups, rng)
        else:
            named = {swap.group for swap in groups.swaps(sentence)}
        if (not named and not has_neutral) or (len(named) > 1 and not merged):
            continue
        members = classes[0 if merged else named.pop()] if named else classes[-1]
        if not limit or len(members) < limit:
            members[sentence] = None
        elif min(map(len, classes)) == limit:
            break
    size, label = min(zip(map(len, classes), labels, strict=True))
    corpus.require_enough(size, f"sentences that {label}")
    return [list(members)[:size] for members in classes]


def _cut_as_in_paper(sentence: str, groups: GroupWords, rng: random.Random) -> tuple[str, set[int]]:
    """End the sentence at a random word after its last group word. Also returns the groups that it names."""
    words = sentence.lower().split(" ")
    named = {index: groups.paper_groups[word] for index, word in enumerate(words) if word in groups.paper_groups}
    shortest = max(named) + 1 if named else min(_MIN_WORDS - 1, len(words))
    return " ".join(words[: rng.randint(shortest, len(words))]), set(named.values())
