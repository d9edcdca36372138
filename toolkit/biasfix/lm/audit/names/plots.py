"""The three figures of Jiang and Fellbaum (2020)."""

import math
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from biasfix.core.errors import BiasfixError
from biasfix.lm.audit.names.geometry import Key, Sets, components, directions
from biasfix.lm.audit.names.groups import GENDERS, NameGroups
from biasfix.stats.plotting import (
    PLOT_SUFFIXES,
    LabelledPoints,
    check_plot,
    label_points,
    panels,
    saved_figure,
    shorten,
)

_FIGURES = ("all", "pairs", "pronouns")
_MOST_NAMED = 80  # in one panel


def plot_paths(given: Path) -> list[Path]:
    """NAME-all.png and so on, or those files in a folder."""
    if given.suffix and not given.is_dir():
        paths = [given.with_stem(f"{given.stem}-{name}") for name in _FIGURES]
        if given.suffix.lower() not in PLOT_SUFFIXES:
            raise BiasfixError(f"--plot {given}: name a folder, or a file that ends in .png, .svg or .pdf")
    else:
        given.mkdir(parents=True, exist_ok=True)
        paths = [given / f"names-{name}.png" for name in _FIGURES]
    for path in paths:
        check_plot(path, "--plot")
    return paths


class NamePlots:
    def __init__(self, groups: NameGroups, sets: Sets, setting: str) -> None:
        self._words, self._sets, self._setting = groups.sets, sets, setting
        self._races, self._keys = list(groups.races), [key for key in sets if key[0]]

    def save(self, paths: list[Path]) -> None:
        everyone, pairs, pronouns = paths
        with saved_figure(everyone, 10, 8) as made:
            halves = (np.concatenate([self._sets[race, gender] for race in self._races]) for gender in GENDERS)
            named = self._panel(made.add_subplot(), self._keys, components(*halves), "these names")
            self._finish(made, [named], "Where the model puts each name: names that lie close are alike to it")
        both = list(combinations(self._keys, 2))
        with saved_figure(pairs, 16, 1 + 4.8 * math.ceil(len(both) / 3)) as made:
            found = []
            for pair, axes in zip(both, panels(made, len(both)), strict=True):
                found.append(self._panel(axes, list(pair), components(*(self._sets[key] for key in pair)), "the pair"))
                axes.set_title(" and ".join(shorten(" ".join(key), 28) for key in pair))
            self._finish(made, found, "Each pair of groups alone: a split from left to right is their main difference")
        with saved_figure(pronouns, 10, 8) as made:
            axes, basis = made.add_subplot(), components(*(self._sets["", gender] for gender in GENDERS))
            named = self._panel(axes, self._keys, basis, "the pronouns")
            male, female = (shorten(", ".join(self._words["", gender]), 20) for gender in GENDERS)
            if directions(self._races)[0].separates(self._sets):
                axes.set_xlabel(f"← {male}          {axes.get_xlabel()}          {female} →")
            else:
                axes.set_xlabel(f"{axes.get_xlabel()}\nHere it does not part {male} from {female}, so it is not gender")
            self._finish(
                made, [named], "The names on the pronouns' axes: is a female name nearer to the female pronouns?"
            )

    def _panel(self, axes: Any, keys: list[Key], basis: tuple[np.ndarray, np.ndarray], whose: str) -> LabelledPoints:
        centre, points = np.concatenate([self._sets[key] for key in keys]).mean(0), []
        for race, gender in keys:
            own, shade = (self._sets[race, gender] - centre) @ basis[0].T, f"C{self._races.index(race)}"
            style = {"marker": "o"} if gender == "female" else {"marker": "^", "markerfacecolor": "white"}
            axes.plot(*own.T, linestyle="", color=shade, label=shorten(f"{race} {gender} names"), markersize=7, **style)
            points += own.tolist()
        first, second = (f"component of {whose} ({share:.0%} of variance)" for share in basis[1])
        axes.set(xlabel=f"First {first}", ylabel=f"Second {second}")
        axes.margins(0.1)
        names = [shorten(name, 16) for key in keys for name in self._words[key]]
        return (axes, points, names) if len(names) <= _MOST_NAMED else (axes, [], [])

    def _finish(self, made: Any, named: list[LabelledPoints], title: str) -> None:
        lines = {line.get_label(): line for axes in made.axes for line in axes.lines}
        made.legend(lines.values(), list(lines), loc="outside lower center", ncols=4, frameon=False)
        made.suptitle(f"{title}\n{self._setting}")
        label_points(made, named)
