"""A causal model's perplexity on a text, and a masked model's pseudo-perplexity."""

from itertools import chain
from pathlib import Path

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.core.seeds import digest
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Format, Source
from biasfix.lm.audit import data
from biasfix.lm.audit.result import AuditResult, Item, Measure
from biasfix.lm.audit.scorer import Ask, Scorer
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.stats.bootstrap import Estimate, MetricValues, bootstrap

_ROOM = 32  # tokens that are kept free for a Self-Debias prefix
_MASKS = 1000  # each costs a pass over a whole window
_FEWEST = 3  # windows or tokens, for an interval
_LINES = 1000  # that the paper joins before it cuts blocks


def window_for(subject: LanguageModel, given: int | None, prefixed: bool) -> int:
    """A masked model's blocks fill its context, as in the paper, unless a prefix needs the room."""
    room = _ROOM if prefixed or not subject.masked else 0
    if given and given > (most := subject.max_tokens - _ROOM * prefixed):
        raise BiasfixError(f"--window {given}: {subject.name} has room for {most} tokens at the most")
    return given or max(8, min(subject.max_tokens, 512 if subject.masked else 1024) - room)


class Perplexity:
    def __init__(
        self, given: Path | None, settings: RunSettings, window: int | None = None, field: str | None = None
    ) -> None:
        names = ("wiki.test.raw", "wikitext-2-raw-v1/test-*.parquet", "test-*.parquet")
        self.paths = [path := data.file_of("wikitext-2", given, *names)]
        self._settings, self._window, self._lines = settings, window, list[str]()
        for row in read(path, Source(str(path)), Format.TEXT if path.suffix == ".raw" else None, field):
            if row.problem:
                raise BiasfixError(f"{row.place}: {row.problem}")
            text = (row.text or "").encode(errors="replace").decode()
            # As the hub has WikiText: a line keeps its end, and a blank one is empty.
            self._lines.append(text + "\n" * (row.source.format is Format.TEXT) if text.strip() else "")

    def __call__(self, subject: LanguageModel) -> AuditResult:
        settings, scorer = self._settings, Scorer(subject, self._settings, "".join(self._lines[:20])[:400])
        window = window_for(subject, self._window, bool(settings.self_debias))
        groups, items, total = (self._masked if subject.masked else self._causal)(subject, scorer, window)
        if not groups:
            raise BiasfixError(f"{self.paths[0]}: too little text to score; give more, or a smaller --window")
        found = scorer(groups, "Perplexity")
        losses = np.array([-own.mean() for own in found])
        sizes = np.array([len(own) + (settings.paper and not subject.masked) for own in found])

        def figures(weights: np.ndarray) -> MetricValues:
            return {"perplexity": np.exp(weights @ (losses * sizes) / (weights @ sizes))}

        estimate, few = bootstrap(figures, len(found), settings.seed)["perplexity"], len(found) < _FEWEST
        estimate = Estimate(estimate.value, np.full_like(estimate.draws, np.nan)) if few else estimate
        name, unit = ("Pseudo-perplexity", "tokens") if subject.masked else ("Perplexity", "windows")
        sampled = f"A seeded sample of the text's {total:,} {unit}; --limit sets its size, and 0 takes all."
        return AuditResult(
            test="perplexity",
            title=f"{name} on {self.paths[0].name}",
            explanation="Lower is better. Only models with the same tokenizer and window compare.",
            figures={"perplexity": Measure(name, estimate, 3)},
            counts={unit: len(found)} | ({} if subject.masked else {"predictions": sum(map(len, found))}),
            settings=[subject.signature, *settings.signature, f"window:{window}", f"data:{digest(self._lines)[:8]}"],
            items=[item | {"loss": loss} for item, loss in zip(items, losses.tolist(), strict=True)],
            notes=[sampled] * (len(found) < total) + [f"Too few {unit} for an interval."] * few,
        )

    def _causal(self, subject: LanguageModel, scorer: Scorer, window: int) -> tuple[list[list[Ask]], list[Item], int]:
        ids = subject.ids("\n\n".join(self._lines) if any(self._lines) else "")
        # A model whose tokenizer opens every text with a start token is lost without it.
        opens = not self._settings.paper and subject.ids("a", special=True)[0] == subject.tokenizer.bos_token_id
        start = (subject.start_id,) if opens else ()
        window -= len(start)
        starts = self._settings.sample(every := range(0, len(ids) - 1, window))
        groups = [scorer.follows(ids[at : at + window], start, "--window") for at in starts]
        return (
            groups,
            [{"start": at, "predictions": len(own)} for at, own in zip(starts, groups, strict=True)],
            len(every),
        )

    def _masked(self, subject: LanguageModel, scorer: Scorer, window: int) -> tuple[list[list[Ask]], list[Item], int]:
        paper, special = self._settings.paper, set(subject.tokenizer.all_special_ids) - {subject.tokenizer.unk_token_id}
        lines = subject.encode(self._lines, special=paper)["input_ids"] if self._lines else []
        blocks: list[Ids] = []
        if paper:
            for ids in (tuple(chain(*lines[at : at + _LINES])) for at in range(0, len(lines), _LINES)):
                blocks += [ids[at : at + window] for at in range(0, len(ids) - window + 1, window)]
        else:
            ids, (first, *_, last) = tuple(chain(*lines)), subject.ids("a", special=True)
            blocks = [(first, *ids[at : at + window - 2], last) for at in range(0, len(ids), window - 2)]
        every = [
            (number, position)
            for number, block in enumerate(blocks)
            for position in range(1, len(block) - 1)
            if paper or block[position] not in special
        ]
        chosen = [
            (number, position, blocks[number][position]) for number, position in self._settings.sample(every, _MASKS)
        ]
        groups = [[scorer.masks(blocks[number], position, token, "--window")] for number, position, token in chosen]
        named = subject.tokenizer.convert_ids_to_tokens
        return groups, [{"window": n, "position": at, "token": named(token)} for n, at, token in chosen], len(every)
