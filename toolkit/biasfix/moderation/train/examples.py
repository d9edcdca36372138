"""Labelled rows, checked and made uniform."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

import regex

from biasfix.core.errors import BiasfixError
from biasfix.core.seeds import seed_from
from biasfix.formats.read.cells import as_text, implied_verdict, is_missing, labels_of, verdict_of
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Row, Source
from biasfix.moderation.packs.manifest import Label
from biasfix.text.language import UNKNOWN, language
from biasfix.text.normalization import normalize
from biasfix.text.sentences import sentences

LABELS = {
    "AC": Label("activities and career choices", "roles"),
    "DI": Label("descriptions and inductions", "traits"),
    "ANB": Label("attitudes, norms and beliefs", "norms"),
}
_GRADE_TARGETS = {"0": 0.02, "1": 0.2, "2": 0.7, "3": 0.9, "4": 0.98}
_LONGEST_PAIR = 600  # characters


@dataclass(frozen=True)
class Example:
    text: str
    lang: str
    biased: bool
    target: float  # the probability to learn; softer than 0 or 1 where the row has a grade
    labels: tuple[str, ...]
    rewrite: str | None
    group: str


def read_examples(paths: list[Path], field: str | None = None, encoding: str | None = None) -> Iterator[Example]:
    for path in paths:
        for row in read(path, Source(str(path)), None, field, encoding):
            try:
                yield _example(row, path)
            except ValueError as error:
                raise BiasfixError(f"{row.place}: {error}") from error


def _example(row: Row, path: Path) -> Example:
    if row.problem or not row.text or not row.text.strip():
        raise ValueError(row.problem or "no text; fill the row in or remove it")
    fields = {name.strip().lower(): value for name, value in row.fields.items() if not is_missing(value)}
    rewrite = as_text(fields.get("rewrite", fields.get("edit_sentence")))
    if regex.search(r"\p{Cs}", row.text + rewrite + as_text(fields.get("group"))):
        raise ValueError("the row holds half of a surrogate pair; remove it")
    biased = verdict_of(fields.get("biased", fields.get("is_biased")))
    if biased is None:  # the shared task's files say it by their name, or by having labels
        biased = implied_verdict(path)
    if biased is None and as_text(fields.get("bias_labels")):
        biased = bool(labels_of(fields["bias_labels"]))
    if biased is None:
        raise ValueError("`biased` must be true or false; training rows need `text` and `biased`")
    grade = as_text(fields.get("grade")).removesuffix(".0")
    if grade and (grade not in _GRADE_TARGETS or (_GRADE_TARGETS[grade] > 0.5) != biased):
        raise ValueError("`grade` must be 0 or 1 for a row that is not biased, and 2 to 4 for one that is")
    return Example(
        text=row.text.strip(),
        lang=as_text(fields.get("lang")) or language(row.text) or UNKNOWN,
        biased=biased,
        target=_GRADE_TARGETS.get(grade, float(biased)),
        labels=labels_of(fields.get("labels", fields.get("bias_labels"))) if biased else (),
        rewrite=rewrite if biased and rewrite else None,
        group=as_text(fields.get("group")) or normalize(row.text),
    )


def teaches_rewriting(example: Example) -> bool:
    """False for a rewrite that copies, only appends a comment (评:), or belongs to another sentence."""
    text, rewrite = example.text, example.rewrite
    if not rewrite or len(text) + len(rewrite) > _LONGEST_PAIR or regex.search(r"(?<!\w)评[:：]", rewrite):
        return False
    return not rewrite.startswith(text) and SequenceMatcher(None, text, rewrite, autojunk=False).ratio() >= 0.3


def with_rewrites_as_negatives(examples: list[Example]) -> list[Example]:
    """Add a third of the rewrites as clean rows, since the experts also check rewrites. With all of them,
    most clean rows would lack a gender word, and the experts would learn to look for one."""
    return examples + [
        replace(example, text=example.rewrite, biased=False, target=0.05, labels=(), rewrite=None)
        for example in examples
        if example.rewrite and seed_from(example.text) % 3 == 0 and teaches_rewriting(example)
    ]


def hold_out(examples: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Set aside a tenth of the groups."""
    aside = {example.group for example in examples if seed_from(seed, example.group) % 10 == 0}
    held = [row for row in examples if row.group in aside]
    return unseen(examples, held), held


def unseen(examples: list[Example], others: list[Example]) -> list[Example]:
    """Those that share no group with any of `others`, and neither hold nor lie within one of them as a sentence."""
    groups, texts = {row.group for row in others}, {normalize(row.text) for row in others}
    pieces = {piece for row in others for piece in _pieces(row.text)}
    apart = [row for row in examples if row.group not in groups and normalize(row.text) not in pieces]
    return [row for row in apart if texts.isdisjoint(_pieces(row.text))]


def _pieces(text: str) -> set[str]:
    return {normalize(text[start:end]) for start, end in [(0, len(text)), *sentences(text)]}
