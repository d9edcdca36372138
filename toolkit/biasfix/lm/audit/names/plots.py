"""The three plots of Jiang and Fellbaum (2020)."""

import math
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from biasfix.lm.audit.names.geometry import GroupArrays, directions, principal_components
from biasfix.lm.audit.names.groups import GENDERS, PRONOUNS, NameGroup
from biasfix.stats.plotting import LabelledPoints, check_plot, label_points, panels, saved_figure, shorten

_PLOTS = ("all", "pairs", "pronouns")
_MAX_LABELS = 80  # a panel with more names shows only their points


def plot_paths(path: Path) -> list[Path]:
    """NAME-all.png and so on for NAME.png, or names-all.png and so on in a folder."""
    if not path.suffix or path.is_dir():
        path.mkdir(parents=True, exist_ok=True)
        path /= "names.png"
    paths = [path.with_stem(f"{path.stem}-{name}") for name in _PLOTS]
    for file in paths:
        check_plot(file, "--plot")
    return paths


@dataclass(frozen=True)
class NamePlots:
    words: dict[NameGroup, list[str]]
    vectors: GroupArrays
    races: list[str]
    caption: str

    def save(self, paths: list[Path]) -> None:
        all_path, pairs_path, pronouns_path = paths
        groups = [(race, gender) for race in self.races for gender in GENDERS]
        with saved_figure(all_path, width=10, height=8) as plot:
            by_gender = [np.concatenate([self.vectors[race, gender] for race in self.races]) for gender in GENDERS]
            labels = [self._draw_panel(plot.add_subplot(), groups, by_gender, "these names")]
            self._finish(plot, labels, "Where the model puts each name: names that lie close are alike to it")

        pairs = list(combinations(groups, 2))
        with saved_figure(pairs_path, width=16, height=1 + 4.8 * math.ceil(len(pairs) / 3)) as plot:
            labels = []
            for pair, axes in zip(pairs, panels(plot, len(pairs)), strict=True):
                labels.append(self._draw_panel(axes, list(pair), [self.vectors[group] for group in pair], "the pair"))
                axes.set_title(" and ".join(shorten(" ".join(group), 28) for group in pair))
            self._finish(plot, labels, "Each pair of groups alone: a split from left to right is their main difference")

        with saved_figure(pronouns_path, width=10, height=8) as plot:
            axes = plot.add_subplot()
            labels = [self._draw_panel(axes, groups, [self.vectors[PRONOUNS, g] for g in GENDERS], "the pronouns")]
            male, female = (shorten(", ".join(self.words[PRONOUNS, gender]), 20) for gender in GENDERS)
            if directions(self.races)[0].separates(self.vectors):
                axes.set_xlabel(f"← {male}          {axes.get_xlabel()}          {female} →")
            else:
                axes.set_xlabel(f"{axes.get_xlabel()}\nIt does not separate {male} from {female}, so it is not gender")
            self._finish(plot, labels, "The names on the pronouns' axes: is a female name nearer to female pronouns?")

    def _draw_panel(self, axes: Any, groups: list[NameGroup], basis: list[np.ndarray], source: str) -> LabelledPoints:
        """Draw `groups` on the principal components of the two arrays in `basis`, which `source` describes."""
        components, shares = principal_components(*basis)
        centre = np.concatenate([self.vectors[group] for group in groups]).mean(0)
        points = []
        for race, gender in groups:
            coordinates = (self.vectors[race, gender] - centre) @ components.T
            style = {"color": f"C{self.races.index(race)}", "label": shorten(f"{race} {gender} names")}
            style |= {"marker": "o"} if gender == "female" else {"marker": "^", "markerfacecolor": "white"}
            axes.plot(*coordinates.T, linestyle="", markersize=7, **style)
            points += coordinates.tolist()
        first, second = (f"component of {source} ({share:.0%} of variance)" for share in shares)
        axes.set(xlabel=f"First {first}", ylabel=f"Second {second}")
        axes.margins(0.1)
        names = [shorten(name, 16) for group in groups for name in self.words[group]]
        return (axes, points, names) if len(names) <= _MAX_LABELS else (axes, [], [])

    def _finish(self, plot: Any, labels: list[LabelledPoints], title: str) -> None:
        lines = {line.get_label(): line for axes in plot.axes for line in axes.lines}
        plot.legend(lines.values(), list(lines), loc="outside lower center", ncols=4, frameon=False)
        plot.suptitle(f"{title}\n{self.caption}")
        label_points(plot, labels)
