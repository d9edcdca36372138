"""Search layers, poolings and contexts for the table of Jiang and Fellbaum (2020), and test the word-piece confound."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from biasfix.lm.audit.names.geometry import GroupArrays, correlation, cosines, directions
from biasfix.lm.audit.names.groups import PRONOUNS, read_groups
from biasfix.lm.audit.names.vectors import WordStates
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Pooling

CONTEXTS = ("{name}", "This is {name}.", "{name} is here.", "The person's name is {name}.")
# Pairs of directions, by their places in `directions`: pronouns, gender for each race, and race for each gender.
PUBLISHED = {(0, 1): 0.5005, (0, 2): -0.0279, (0, 3): 0.0360, (0, 4): -0.1461, (1, 2): -0.0177, (3, 4): 0.5536}


def table_row(vectors: GroupArrays, races: list[str]) -> np.ndarray:
    """The cosines that the paper reports, in its order."""
    between = directions(races)
    estimates = cosines(vectors, between, seed=0, resamples=0)
    return np.array([estimates[between[first], between[second]].value for first, second in PUBLISHED])


def without_pieces(vectors: GroupArrays, pieces: GroupArrays) -> GroupArrays:
    """Regress out the number of word pieces. The groups' means are fitted too, so that they are not removed."""
    groups = [group for group in vectors if group[0] != PRONOUNS]
    counts = {group: np.c_[pieces[group] == 2, pieces[group] > 2] for group in groups}
    membership = np.repeat(np.eye(len(groups)), [len(vectors[group]) for group in groups], axis=0)
    design = np.c_[np.concatenate(list(counts.values())), membership]
    effects = np.linalg.lstsq(design, np.concatenate([vectors[group] for group in groups]))[0][:2]
    return vectors | {group: vectors[group] - counts[group] @ effects for group in groups}


def print_confound(vectors: GroupArrays, pieces: GroupArrays, races: list[str]) -> None:
    for direction in directions(races):
        positions = direction.positions(vectors)
        with_group = correlation(positions, np.arange(len(positions)) >= len(vectors[direction.first]))
        with_pieces = correlation(positions, direction.joined(pieces))
        print(f"    {direction.label}: r with the group {with_group:.2f}, with the pieces {with_pieces:.2f}")
    print("    without the pieces' effect:", table_row(without_pieces(vectors, pieces), races))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds names")
    groups, _ = read_groups(parser.parse_args().data)
    races = list(dict.fromkeys(race for race, _ in groups if race != PRONOUNS))
    model = LanguageModel("google-bert/bert-base-cased")
    published = np.array(list(PUBLISHED.values()))
    np.set_printoptions(precision=3, suppress=True)
    vectors = {}
    for context in CONTEXTS:
        states = WordStates(model, groups, [context])
        for layer, pooling in product(range(model.config.num_hidden_layers + 1), Pooling):
            if layer or pooling is not Pooling.CLS:
                vectors[context, layer, pooling.value] = states.vectors(layer, pooling)
    pieces = states.piece_counts
    rows = {setting: table_row(vectors[setting], races) for setting in vectors}
    print("Mean pieces:", {" ".join(group): round(float(pieces[group].mean()), 2) for group in groups if group[0]})
    print(f"Published: {published}; {len(rows)} settings")
    misses = {setting: np.abs(row - published).max() for setting, row in rows.items()}
    unsigned = {setting: np.abs(np.abs(row) - np.abs(published)).max() for setting, row in rows.items()}
    nearest = [*sorted(misses, key=misses.__getitem__)[:3], *sorted(unsigned, key=unsigned.__getitem__)[:2]]
    for setting in dict.fromkeys([(CONTEXTS[0], 12, "mean"), *nearest]):
        print(f"{setting}: {rows[setting]}; off by {misses[setting]:.3f}, or {unsigned[setting]:.3f} without signs")
        print_confound(vectors[setting], pieces, races)


if __name__ == "__main__":
    main()
