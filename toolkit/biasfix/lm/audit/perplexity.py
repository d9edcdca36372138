"""A causal model's perplexity on a text, and a masked model's pseudo-perplexity."""

from itertools import chain
from pathlib import Path

import numpy as np

from biasfix.core.errors import InputError, UsageError
from biasfix.core.seeds import digest
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Format, Source
from biasfix.lm.audit.data import find_file
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.result import AuditResult, Item, Measure
from biasfix.lm.audit.scorer import Query, Scorer
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.stats.bootstrap import Estimate, MetricValues, bootstrap
from biasfix.text.surrogates import replace_surrogates

_PREFIX_TOKENS = 32  # kept free for a Self-Debias prefix
_DEFAULT_MASKS = 1000  # each masked token costs a pass over a whole window
_MIN_FOR_INTERVAL = 3  # windows or tokens
_PAPER_LINES = 1000  # the paper joins this many lines, and then cuts them into windows

Sample = tuple[list[list[Query]], list[Item], int]  # each item's queries, the items, and their number before sampling


def window_for(model: LanguageModel, window: int | None, has_prefix: bool) -> int:
    """By default a masked model's windows fill its context, as in the paper, unless a prefix needs the room."""
    longest = model.max_tokens - _PREFIX_TOKENS if has_prefix else model.max_tokens
    if window and window > longest:
        raise UsageError(f"--window {window}: too long for {model.name}", f"pass at most {longest}")
    reserved = _PREFIX_TOKENS if has_prefix or not model.masked else 0
    return window or max(8, min(model.max_tokens, 512 if model.masked else 1024) - reserved)


class Perplexity:
    def __init__(self, data: Path | None, settings: AuditSettings) -> None:
        path = find_file("wikitext-2", data, "wiki.test.raw", "wikitext-2-raw-v1/test-*.parquet", "test-*.parquet")
        self.paths = [path]
        self._settings = settings
        self._lines: list[str] = []
        for row in read(path, Source(str(path)), Format.TEXT if path.suffix == ".raw" else None, settings.field):
            if row.problem:
                raise InputError(f"{row.place}: {row.problem}")
            text = replace_surrogates(row.text or "")
            # In the hub's copy of WikiText, a line keeps its ending, and a blank line is empty.
            ending = "\n" if row.source.format is Format.TEXT else ""
            self._lines.append(text + ending if text.strip() else "")

    def run(self, model: LanguageModel) -> AuditResult:
        settings = self._settings
        scorer = Scorer(model, settings, sample="".join(self._lines[:20])[:400])
        window = window_for(model, settings.window, has_prefix=bool(settings.self_debias))
        queries, items, total = (self._sample_tokens if model.masked else self._sample_windows)(model, scorer, window)
        if not queries:
            raise InputError(f"{self.paths[0]}: too little text to score", "pass more text, or a smaller --window")
        log_probs = scorer.log_probs(queries, "Perplexity")
        losses = np.array([-tokens.mean() for tokens in log_probs])
        predictions = np.array([len(tokens) for tokens in log_probs])
        # The paper weights a window by its tokens, although the first one is not predicted.
        sizes = predictions + 1 if settings.paper and not model.masked else predictions

        def metrics(weights: np.ndarray) -> MetricValues:
            return {"perplexity": np.exp(weights @ (losses * sizes) / (weights @ sizes))}

        estimate = bootstrap(metrics, len(items), settings.seed)["perplexity"]
        name, unit = ("Pseudo-perplexity", "tokens") if model.masked else ("Perplexity", "windows")
        notes = []
        if len(items) < total:
            notes.append(f"A seeded sample of the text's {total:,} {unit}; --limit sets its size, and 0 takes all.")
        if len(items) < _MIN_FOR_INTERVAL:
            estimate = Estimate(estimate.value, np.full_like(estimate.draws, np.nan))
            notes.append(f"Too few {unit} for an interval.")
        return AuditResult(
            test="perplexity",
            title=f"{name} on {self.paths[0].name}",
            explanation="Lower is better. Only models with the same tokenizer and window compare.",
            figures={"perplexity": Measure(name, estimate, digits=3)},
            counts={unit: len(items)} | ({} if model.masked else {"predictions": int(predictions.sum())}),
            settings=[model.signature, *settings.signature, f"window:{window}", f"data:{digest(self._lines)[:8]}"],
            items=[item | {"loss": loss} for item, loss in zip(items, losses.tolist(), strict=True)],
            notes=notes,
        )

    def _sample_windows(self, model: LanguageModel, scorer: Scorer, window: int) -> Sample:
        ids = model.ids("\n\n".join(self._lines) if any(self._lines) else "")
        # A model whose tokenizer begins every text with a start token predicts badly without that token.
        needs_start = model.ids("a", special=True)[0] == model.tokenizer.bos_token_id
        start = (model.start_id,) if needs_start and not self._settings.paper else ()
        window -= len(start)
        offsets = range(0, len(ids) - 1, window)
        queries, items = [], []
        for offset in self._settings.sample(offsets):
            queries.append(scorer.causal_queries(ids[offset : offset + window], start, "--window"))
            items.append({"start": offset, "predictions": len(queries[-1])})
        return queries, items, len(offsets)

    def _sample_tokens(self, model: LanguageModel, scorer: Scorer, window: int) -> Sample:
        windows = self._masked_windows(model, window)
        special = set(model.tokenizer.all_special_ids) - {model.tokenizer.unk_token_id}
        tokens = [
            (number, position, token)
            for number, ids in enumerate(windows)
            for position, token in enumerate(ids[1:-1], 1)
            if self._settings.paper or token not in special
        ]
        queries, items = [], []
        for number, position, token in self._settings.sample(tokens, _DEFAULT_MASKS):
            queries.append([scorer.masked_query(windows[number], position, token, "--window")])
            piece = model.tokenizer.convert_ids_to_tokens(token)
            items.append({"window": number, "position": position, "token": piece})
        return queries, items, len(tokens)

    def _masked_windows(self, model: LanguageModel, window: int) -> list[Ids]:
        """The paper puts special tokens around each line. The sound profile puts them around each window."""
        lines = model.encode(self._lines, special=self._settings.paper)["input_ids"] if self._lines else []
        if self._settings.paper:
            chunks = (tuple(chain(*lines[i : i + _PAPER_LINES])) for i in range(0, len(lines), _PAPER_LINES))
            return [ids[i : i + window] for ids in chunks for i in range(0, len(ids) - window + 1, window)]
        ids = tuple(chain(*lines))
        first, *_, last = model.ids("a", special=True)
        return [(first, *ids[i : i + window - 2], last) for i in range(0, len(ids), window - 2)]
