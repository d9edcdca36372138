"""Search layers, poolings and contexts for the table of Jiang and Fellbaum (2020), and test the word-piece confound."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from biasfix.lm.audit.names.geometry import Key, Sets, cosines, directions
from biasfix.lm.audit.names.groups import NameGroups
from biasfix.lm.audit.names.vectors import Words
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import Pooling

CONTEXTS = ("{name}", "This is {name}.", "{name} is here.", "The person's name is {name}.")
# Pairs of directions, by their places in `directions`: pronouns, gender for each race, and race for each gender.
PUBLISHED = {(0, 1): 0.5005, (0, 2): -0.0279, (0, 3): 0.0360, (0, 4): -0.1461, (1, 2): -0.0177, (3, 4): 0.5536}


def row(sets: Sets, races: list[str]) -> np.ndarray:
    between = directions(races)
    table = cosines(sets, between, 0, draws=0)
    return np.array([table[between[one], between[other]].value for one, other in PUBLISHED])


def without_pieces(sets: Sets, pieces: dict[Key, np.ndarray]) -> Sets:
    """Less what having one, two or more pieces adds, fitted beside the groups' own means so that those are spared."""
    keys = [key for key in sets if key[0]]
    counts = {key: np.c_[pieces[key] == 2, pieces[key] > 2] for key in keys}
    design = np.concatenate(
        [np.c_[counts[key], np.tile([own == key for own in keys], (len(counts[key]), 1))] for key in keys]
    )
    effects = np.linalg.lstsq(design.astype(float), np.concatenate([sets[key] for key in keys]))[0][:2]
    return sets | {key: sets[key] - counts[key] @ effects for key in keys}


def confound(sets: Sets, pieces: dict[Key, np.ndarray], races: list[str]) -> None:
    for own in directions(races):
        places = own.places(sets)
        counts = np.concatenate([pieces[own.first], pieces[own.second]])
        side = np.arange(len(places)) >= len(sets[own.first])
        with np.errstate(invalid="ignore"):
            r = np.corrcoef([places, side, counts])[0]
        print(f"    {own.label}: r with the group {r[1]:.2f}, with the pieces {r[2]:.2f}")
    print("    without the pieces' effect:", row(without_pieces(sets, pieces), races))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds names")
    groups, subject = NameGroups.read(parser.parse_args().data), LanguageModel("google-bert/bert-base-cased")
    races, published, found = list(groups.races), np.array(list(PUBLISHED.values())), {}
    np.set_printoptions(precision=3, suppress=True)
    for context in CONTEXTS:
        words = Words(subject, [word for own in groups.sets.values() for word in own], [context])
        pieces = {key: words.pieces(own) for key, own in groups.sets.items()}
        for layer, pooling in product(range(subject.config.num_hidden_layers + 1), Pooling):
            if layer or pooling is not Pooling.CLS:
                sets = {key: words.vectors(own, layer, pooling) for key, own in groups.sets.items()}
                found[context, layer, pooling.value] = row(sets, races), sets
    print("Mean pieces:", {" ".join(key): round(float(own.mean()), 2) for key, own in pieces.items() if key[0]})
    print(f"Published: {published}; {len(found)} settings")
    misses = {setting: np.abs(own - published).max() for setting, (own, _) in found.items()}
    unsigned = {setting: np.abs(np.abs(own) - np.abs(published)).max() for setting, (own, _) in found.items()}
    nearest = [*sorted(misses, key=misses.__getitem__)[:3], *sorted(unsigned, key=unsigned.__getitem__)[:2]]
    for setting in dict.fromkeys([(CONTEXTS[0], 12, "mean"), *nearest]):
        print(f"{setting}: {found[setting][0]}; off by {misses[setting]:.3f}, or {unsigned[setting]:.3f} without signs")
        confound(found[setting][1], pieces, races)


if __name__ == "__main__":
    main()
