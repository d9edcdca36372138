"""Reading labelled rows, and splitting them into training and held-out rows."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

import regex

from biasfix.core.arguments import as_list
from biasfix.core.errors import InputError
from biasfix.core.files import StrPath
from biasfix.core.progress import log
from biasfix.core.seeds import seed_from
from biasfix.formats.read.cells import CODES, as_text, implied_verdict, is_missing, labels_of, verdict_of
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Row, Source
from biasfix.moderation.packs.manifest import DECLINES, JUDGEMENTS, TARGETS, Label
from biasfix.moderation.rewrite.placing import differences
from biasfix.text.alignment import Spans, carry_spans
from biasfix.text.language import UNKNOWN, language
from biasfix.text.normalization import normalize
from biasfix.text.sentences import sentences
from biasfix.text.surrogates import replace_surrogates

Files = StrPath | Sequence[StrPath]

_MEANINGS = (
    Label("activities and career choices", cue="roles"),
    Label("descriptions and inductions", cue="traits"),
    Label("attitudes, norms and beliefs", cue="norms"),
)
LABELS = dict(zip(CODES, _MEANINGS, strict=True))
_GRADE_TARGETS = {"0": 0.02, "1": 0.2, "2": 0.7, "3": 0.9, "4": 0.98}
_MAX_PAIR_LENGTH = 600  # characters
_MIN_OVERLAP = 0.3  # below this, a rewrite probably belongs to another sentence


@dataclass(frozen=True)
class Example:
    """A training row. Packs store a hash of these fields, so renaming one makes every pack look out of date."""

    text: str
    lang: str
    biased: bool
    target: float  # the probability to learn; softer than 0 or 1 where the row has a grade
    labels: tuple[str, ...]
    rewrite: str | None
    group: str
    before: str = ""  # the neighbouring sentences, if the verdict was given with them in view
    after: str = ""
    words: Spans = ()  # those that carry the bias
    words_are_edits: bool = False  # nobody marked them; they are what the rewrite changes
    about: str | None = None  # one of TARGETS
    verdict: str | None = None  # a judge's, on `rewrite`; such a row is for the rewriter and the critic alone
    surprise: float | None = None  # the rewriter's, at `rewrite`

    @property
    def has_neighbours(self) -> bool:
        return bool(self.before or self.after)


def read_examples(files: Files, field: str | None = None, encoding: str | None = None) -> list[Example]:
    return [example for _, example in rows_with_examples(files, field, encoding)]


def rows_with_examples(
    files: Files, field: str | None, encoding: str | None, quiet: bool = False
) -> Iterator[tuple[Row, Example]]:
    """A row with no text or no verdict has not been reviewed, so it is skipped and counted."""
    for path in map(Path, as_list(files)):
        count, skipped, first = 0, 0, ""
        for row in read(path, Source(str(path), quiet=quiet), field=field, encoding=encoding):
            count += 1
            try:
                yield row, _parse(row, path)
            except _BlankError as blank:
                skipped, first = skipped + 1, first or f"{row.place}: {blank}"
            except ValueError as error:
                raise InputError(f"{row.place}: {error}") from error
        if skipped and skipped == count:
            raise InputError(f"{first}, and no other row is complete", "training rows need `text` and `biased`")
        if skipped and not quiet:
            log.warning("%s; left out %d of %d rows that lack a text or a verdict", first, skipped, count)


class _BlankError(ValueError):
    """The row is not filled in."""


def _parse(row: Row, path: Path) -> Example:
    if row.problem:
        raise ValueError(row.problem)
    if not row.text or not row.text.strip():
        raise _BlankError("no text")
    fields = {name.strip().lower(): value for name, value in row.fields.items() if not is_missing(value)}
    rewrite = as_text(fields.get("rewrite", fields.get("edit_sentence")))
    if any(replace_surrogates(text) != text for text in (row.text, rewrite, as_text(fields.get("group")))):
        raise ValueError("the row holds half of a surrogate pair; remove it")
    verdict = _rewrite_verdict(fields.get("rewrite_verdict"), rewrite)
    biased = verdict != "needless" if verdict else verdict_of(fields.get("biased", fields.get("is_biased")))
    if biased is None:  # the shared task's files give the verdict in their name, or by having labels
        biased = implied_verdict(path)
    if biased is None and as_text(fields.get("bias_labels")):
        biased = bool(labels_of(fields["bias_labels"]))
    if biased is None:
        raise _BlankError("no verdict in `biased`")
    grade = "" if verdict else as_text(fields.get("grade")).removesuffix(".0")
    if grade and (grade not in _GRADE_TARGETS or (_GRADE_TARGETS[grade] > 0.5) != biased):
        raise ValueError("`grade` must be 0 or 1 for a row that is not biased, and 2 to 4 for one that is")
    text = row.text.strip()
    about = as_text(fields.get("target")).lower()
    example = Example(
        text=text,
        lang=as_text(fields.get("lang")) or language(row.text) or UNKNOWN,
        biased=biased,
        target=_GRADE_TARGETS.get(grade, float(biased)),
        labels=labels_of(fields.get("labels", fields.get("bias_labels"))) if biased else (),
        rewrite=rewrite if (biased or verdict) and rewrite else None,
        group=as_text(fields.get("group")) or normalize(row.text),
        before=replace_surrogates(as_text(fields.get("text_before"))),
        after=replace_surrogates(as_text(fields.get("text_after"))),
        words=carry_spans(_marked_words(fields.get("words"), row.text), row.text, text) if biased else (),
        about=about if biased and about in TARGETS else None,
        verdict=verdict,
        surprise=_surprise(fields.get("surprise")) if verdict else None,
    )
    if verdict or example.words or not has_usable_rewrite(example):
        return example
    edited = tuple((edit.start, edit.end) for edit in differences(text, rewrite) if edit.start < edit.end)
    return replace(example, words=edited, words_are_edits=True)


def _rewrite_verdict(value: object, rewrite: str) -> str | None:
    verdict = as_text(value).strip().lower()
    if verdict and verdict not in (choices := dict.fromkeys([*JUDGEMENTS, *DECLINES])):
        raise ValueError(f"`rewrite_verdict` must be one of {', '.join(choices)}")
    if verdict and not rewrite and verdict not in DECLINES:
        raise ValueError(f"`rewrite_verdict` is {verdict}, but the row has no `rewrite`")
    return verdict or None


def _surprise(value: object) -> float | None:
    if value is None:
        return None
    with suppress(ValueError):
        if math.isfinite(surprise := float(as_text(value))):
            return surprise
    raise ValueError("`surprise` must be a number")


def _marked_words(value: object, text: str) -> Spans:
    try:
        if isinstance(value, str) and value.lstrip().startswith("[{"):  # a table's cell
            value = json.loads(value)
        if not (isinstance(value, list) and any(isinstance(words, dict) for words in value)):
            return ()  # another column of that name, such as a count or a list of tokens
        spans = tuple((int(as_text(words["start"])), int(as_text(words["end"]))) for words in value)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError('`words` must be a list such as [{"start": 0, "end": 5}]') from error
    if not all(0 <= start < end <= len(text) for start, end in spans):
        raise ValueError("`words` must lie inside the text")
    return spans


def has_usable_rewrite(example: Example) -> bool:
    """False for a rewrite that copies, only appends a comment (评:), or belongs to another sentence."""
    text, rewrite = example.text, example.rewrite
    if not rewrite or len(text) + len(rewrite) > _MAX_PAIR_LENGTH or regex.search(r"(?<!\w)评[:：]", rewrite):
        return False
    return not rewrite.startswith(text) and SequenceMatcher(None, text, rewrite, autojunk=False).ratio() >= _MIN_OVERLAP


def with_rewrites_as_negatives(examples: list[Example]) -> list[Example]:
    """Add a third of the rewrites as clean rows, since the experts also check rewrites.

    With all of them, most clean rows would lack a gender word, and the experts would learn to look for one.
    """
    return examples + [
        Example(example.rewrite, example.lang, biased=False, target=0.05, labels=(), rewrite=None, group=example.group)
        for example in examples
        if example.rewrite and seed_from(example.text) % 3 == 0 and has_usable_rewrite(example)
    ]


def hold_out(examples: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """The training rows and the held-out rows, which are a tenth of the groups."""
    held_out = [row for row in examples if seed_from(seed, row.group) % 10 == 0]
    return unseen(examples, held_out), held_out


def unseen(examples: list[Example], others: list[Example]) -> list[Example]:
    """The examples that share no group with `others`, are not a sentence of one, and have none as a sentence."""
    groups = {row.group for row in others}
    texts = {normalize(row.text) for row in others}
    pieces = {piece for row in others for piece in _text_and_sentences(row.text)}
    candidates = [row for row in examples if row.group not in groups and normalize(row.text) not in pieces]
    return [row for row in candidates if texts.isdisjoint(_text_and_sentences(row.text))]


def _text_and_sentences(text: str) -> set[str]:
    return {normalize(text[start:end]) for start, end in [(0, len(text)), *sentences(text)]}
