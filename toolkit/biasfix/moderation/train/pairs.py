"""The rewriter's training pairs, made like the work that it will be given."""

from collections.abc import Iterator
from dataclasses import replace

from biasfix.moderation.rewrite.checks.facts import Facts
from biasfix.moderation.rewrite.checks.form import form_problems, is_copy
from biasfix.moderation.train.examples import Example, teaches_rewriting
from biasfix.text.sentences import sentences


def pairs_of(example: Example, facts: Facts) -> list[Example]:
    """One pair for each changed sentence, less those whose form or facts the checks would refuse."""
    if not teaches_rewriting(example):
        return []
    return [
        replace(example, text=old, rewrite=new)
        for old, new in _changed(example.text, example.rewrite or "")
        if not form_problems(old, new, example.lang, True) and not facts.problems(old, new, example.lang)
    ]


def _changed(text: str, rewrite: str) -> Iterator[tuple[str, str]]:
    before, after = ([whole[start:end] for start, end in sentences(whole)] for whole in (text, rewrite))
    pairs = zip(before, after, strict=True) if len(before) == len(after) else [(text, rewrite)]
    return ((old, new) for old, new in pairs if not is_copy(old, new))
