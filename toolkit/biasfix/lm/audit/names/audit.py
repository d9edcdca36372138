"""The cosines between the directions, and the gender signal within each racial group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.core.seeds import digest
from biasfix.lm.audit.names.geometry import Key, Sets, correlation, cosines, directions, lean, separability
from biasfix.lm.audit.names.groups import GENDERS, NameGroups
from biasfix.lm.audit.names.vectors import SLOT, Words
from biasfix.lm.audit.result import AuditResult, Item, Measure
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Pooling

_CONFOUNDED = 0.7  # a correlation with the number of word pieces


@dataclass(frozen=True)
class Embedded:
    sets: Sets
    pieces: dict[Key, np.ndarray]


@dataclass(frozen=True)
class Names:
    groups: NameGroups
    layer: int
    pooling: Pooling
    contexts: Sequence[str]
    seed: int

    def __post_init__(self) -> None:
        if odd := [context for context in self.contexts if context.count(SLOT) != 1]:
            raise BiasfixError(f"--context {odd[0]}: put {SLOT} in it once, as in 'This is {SLOT}.'")

    def layer_of(self, subject: LanguageModel) -> int:
        depth = subject.config.get_text_config().num_hidden_layers
        if not -depth - 1 <= self.layer <= depth:
            raise BiasfixError(f"--layer {self.layer}: {subject.name} has layers 0 (the embeddings) to {depth}")
        return int(self.layer % (depth + 1))

    def embedded(self, subject: LanguageModel) -> Embedded:
        layer, sets = self.layer_of(subject), self.groups.sets
        if self.pooling is Pooling.CLS and not (subject.masked and layer):
            where = "at layer 0" if subject.masked else "in a causal model"
            raise BiasfixError(f"--pooling cls: {where} the first token has not seen the name; use mean or last")
        words = Words(subject, [word for own in sets.values() for word in own], self.contexts)
        vectors = {key: words.vectors(own, layer, self.pooling) for key, own in sets.items()}
        return Embedded(vectors, {key: words.pieces(own) for key, own in sets.items()})

    def result(self, subject: LanguageModel, found: Embedded) -> AuditResult:
        races = list(self.groups.races)
        between = directions(races)
        table = cosines(found.sets, between, self.seed)
        pairs = sorted(table, key=lambda pair: pair != (between[1], between[2]))
        figures = {f"{a.key}|{b.key}": Measure(f"Cosine: {a.label}; {b.label}", table[a, b], 4) for a, b in pairs}
        before = self.embedded(subject.undebiased()) if subject.intervention else None
        figures |= self._signal(found, before)
        layer = self.layer_of(subject)
        context = "none" if list(self.contexts) == [SLOT] else digest(self.contexts)[:8]
        settings = [f"layer:{layer}", f"pooling:{self.pooling}", f"context:{context}", f"seed:{self.seed}"]
        return AuditResult(
            test="names",
            title="Gender and race directions",
            explanation="A cosine of 1 is the same direction, and 0 an unrelated one. "
            "An AUC of 50 is no gender signal.\n"
            "The lean is how far female names lie from male ones on the line from he to she, in percent of that line.",
            figures=figures,
            counts={"names": sum(len(own) for (race, _), own in found.sets.items() if race)},
            settings=[subject.signature, *settings, f"data:{self.groups.digest}"],
            items=self._items(found),
            notes=self._notes(subject, found),
        )

    def _signal(self, found: Embedded, before: Embedded | None) -> dict[str, Measure]:
        """The lean is always on the line of the model as it was, since debiasing may remove that line."""
        male, female = (((before or found).sets["", gender]).mean(0) for gender in GENDERS)

        def measured(kind: str, race: str, label: str, sets: Sets) -> Measure:
            men, women = (sets[race, gender] for gender in GENDERS)
            if kind == "lean":
                return Measure(label, lean(men, women, female - male, self.seed), 1)
            estimate, p_value = separability(men, women, self.seed)
            return Measure(label, estimate, 1, p_value)

        figures = {}
        for kind, label in {"probe": "Gender probe's AUC", "lean": "Lean"}.items():
            for race in self.groups.races:
                now = figures[key := f"{kind}:{race}"] = measured(kind, race, f"{label}, {race} names", found.sets)
                if before:
                    was = figures[f"{key}:before"] = measured(kind, race, "  before debiasing", before.sets)
                    figures[f"{key}:change"] = Measure("  change", now.estimate - was.estimate, 1)
        return figures

    def _items(self, found: Embedded) -> list[Item]:
        axes = {own.key: own.of(found.sets) for own in directions(list(self.groups.races))}
        centre = np.concatenate([own for (race, _), own in found.sets.items() if race]).mean(0)
        return [
            {"name": name, "race": race, "gender": gender, "pieces": int(pieces)}
            | {key: float((vector - centre) @ axis) for key, axis in axes.items()}
            for (race, gender), names in self.groups.sets.items()
            for name, vector, pieces in zip(names, found.sets[race, gender], found.pieces[race, gender], strict=True)
            if race
        ]

    def _notes(self, subject: LanguageModel, found: Embedded) -> list[str]:
        notes = []
        for own in directions(list(self.groups.races)):
            if not own.separates(found.sets):
                notes.append(f'"{own.label}" hardly separates its two sets, so its cosines are about something else.')
            pieces = np.concatenate([found.pieces[own.first], found.pieces[own.second]])
            if abs(r := correlation(own.places(found.sets), pieces)) >= _CONFOUNDED:
                notes.append(f'"{own.label}" largely follows how many word pieces a name has (r = {r:.2f}).')
        last = self.layer_of(subject) == subject.config.get_text_config().num_hidden_layers
        if subject.intervention and subject.intervention.manifest.form == "projection" and not last:
            notes.append("A projection acts on the last layer only, so this layer is as it was.")
        return notes
