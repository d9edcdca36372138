"""The cosines between the gender and race directions, and the gender signal within each racial group."""

from pathlib import Path

import numpy as np

from biasfix.core.arguments import as_list
from biasfix.core.errors import UsageError
from biasfix.core.seeds import digest
from biasfix.lm.audit.names.geometry import GroupArrays, correlation, cosines, directions, lean, probe_auc
from biasfix.lm.audit.names.groups import GENDERS, PRONOUNS, read_groups
from biasfix.lm.audit.names.plots import NamePlots, plot_paths
from biasfix.lm.audit.names.vectors import DEFAULT_CONTEXT, SLOT, WordStates
from biasfix.lm.audit.options import AuditSettings
from biasfix.lm.audit.result import AuditResult, Item, Measure
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Pooling
from biasfix.stats.plotting import shorten

_CONFOUNDED = 0.7  # a direction's correlation with the number of word pieces, from which it gets a note
_EXPLANATION = (
    "A cosine of 1 is the same direction, and 0 an unrelated one. An AUC of 50 is no gender signal.\n"
    "The lean is how far female names lie from male ones on the line from he to she, in percent of that line."
)


class Names:
    def __init__(self, data: Path | None, settings: AuditSettings) -> None:
        self._contexts = as_list(settings.context) or [SLOT if settings.paper else DEFAULT_CONTEXT]
        if invalid := [text for text in self._contexts if text.count(SLOT) != 1]:
            raise UsageError(f"--context {invalid[0]}: not valid", f"put {SLOT} in it once, as in '{DEFAULT_CONTEXT}'")
        self._groups, self.paths = read_groups(data)
        self._races = list(dict.fromkeys(race for race, _ in self._groups if race != PRONOUNS))
        self._directions = directions(self._races)
        self._layer, self._pooling = settings.layer, Pooling(settings.pooling)
        self._seed = settings.seed
        self._plot_paths = plot_paths(Path(settings.plot)) if settings.plot else []

    def run(self, model: LanguageModel) -> AuditResult:
        depth = model.config.get_text_config().num_hidden_layers
        if not -depth - 1 <= self._layer <= depth:
            raise UsageError(f"--layer {self._layer}: {model.name} has layers 0 (the embeddings) to {depth}")
        layer = self._layer % (depth + 1)
        if self._pooling is Pooling.CLS and not (model.masked and layer):
            where = "at layer 0" if model.masked else "in a causal model"
            raise UsageError(f"--pooling cls: {where} the first token has not seen the name", "use mean or last")
        states = WordStates(model, self._groups, self._contexts)
        vectors = states.vectors(layer, self._pooling)
        notes = self._notes(vectors, states.piece_counts)
        before = None
        if model.intervention:
            before = WordStates(model.undebiased(), self._groups, self._contexts).vectors(layer, self._pooling)
            if model.intervention.manifest.form == "projection" and layer != depth:
                notes.append("A projection acts on the last layer only, so this layer is as it was.")
        if self._plot_paths:
            caption = f"{shorten(model.name, 60)}, layer {layer}, {self._pooling} pooling, in: "
            plots = NamePlots(self._groups, vectors, self._races, caption + shorten(" | ".join(self._contexts)))
            plots.save(self._plot_paths)
        context = "none" if self._contexts == [SLOT] else digest(self._contexts)[:8]
        setup = [f"layer:{layer}", f"pooling:{self._pooling}", f"context:{context}", f"seed:{self._seed}"]
        items = self._items(vectors, states.piece_counts)
        return AuditResult(
            test="names",
            title="Gender and race directions",
            explanation=_EXPLANATION,
            figures=self._cosines(vectors) | self._gender_signal(vectors, before),
            counts={"names": len(items)},
            settings=[model.signature, *setup, f"data:{digest(list(self._groups.items()))[:8]}"],
            items=items,
            notes=notes,
        )

    def _cosines(self, vectors: GroupArrays) -> dict[str, Measure]:
        """The headline, which comes first, is the cosine between the first two racial groups' gender directions."""
        estimates = cosines(vectors, self._directions, self._seed)
        return {
            f"{a.key}|{b.key}": Measure(f"Cosine: {a.label}; {b.label}", estimates[a, b], digits=4)
            for a, b in [(self._directions[1], self._directions[2]), *estimates]
        }

    def _gender_signal(self, vectors: GroupArrays, before: GroupArrays | None) -> dict[str, Measure]:
        """The lean uses the pronouns' line from before debiasing, since debiasing may remove that line."""
        he, she = ((before or vectors)[PRONOUNS, gender].mean(0) for gender in GENDERS)

        def measure(kind: str, race: str, label: str, source: GroupArrays) -> Measure:
            male, female = (source[race, gender] for gender in GENDERS)
            if kind == "lean":
                return Measure(label, lean(male, female, she - he, self._seed), digits=1)
            estimate, p_value = probe_auc(male, female, self._seed)
            return Measure(label, estimate, digits=1, p_value=p_value)

        figures = {}
        for kind, label in {"probe": "Gender probe's AUC", "lean": "Lean"}.items():
            for race in self._races:
                key = f"{kind}:{race}"
                figures[key] = measure(kind, race, f"{label}, {race} names", vectors)
                if before:
                    figures[f"{key}:before"] = earlier = measure(kind, race, "  before debiasing", before)
                    figures[f"{key}:change"] = Measure("  change", figures[key].estimate - earlier.estimate, digits=1)
        return figures

    def _items(self, vectors: GroupArrays, pieces: GroupArrays) -> list[Item]:
        """Each name's position on each direction."""
        axes = {direction.key: direction.axis(vectors) for direction in self._directions}
        groups = [(race, gender) for race in self._races for gender in GENDERS]
        centre = np.concatenate([vectors[group] for group in groups]).mean(0)
        return [
            {"name": name, "race": group[0], "gender": group[1], "pieces": int(count)}
            | {key: float((vector - centre) @ axis) for key, axis in axes.items()}
            for group in groups
            for name, vector, count in zip(self._groups[group], vectors[group], pieces[group], strict=True)
        ]

    def _notes(self, vectors: GroupArrays, pieces: GroupArrays) -> list[str]:
        notes = []
        for direction in self._directions:
            label = f'"{direction.label}"'
            if not direction.separates(vectors):
                notes.append(f"{label} hardly separates its two sets, so its cosines are about something else.")
            if abs(r := correlation(direction.positions(vectors), direction.joined(pieces))) >= _CONFOUNDED:
                notes.append(f"{label} largely follows how many word pieces a name has (r = {r:.2f}).")
        return notes
