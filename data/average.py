"""Average a pack's rewriter with the one that its training started from.

    python data/average.py EARLIER_PACK LATER_PACK NEW_FOLDER

The new pack is the later one with the mean of the two rewriters, which forgets less of the earlier rows.
"""

import argparse
import shutil
from pathlib import Path

from msgspec.structs import replace

from biasfix.moderation.packs.pack import SHARED, Pack, save_weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packs", nargs=2, type=Pack.open, metavar="PACK")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    earlier, later = arguments.packs
    out = arguments.out
    if out.exists():
        parser.error(f"{out} exists; choose a new folder")
    if later.rewriter.continues != earlier.rewriter.sha256:
        parser.error("the second pack's rewriter was not trained with --from the first")
    old, new = earlier.adapter(earlier.rewriter), later.adapter(later.rewriter)
    shutil.copytree(later.folder, out, ignore=shutil.ignore_patterns(later.rewriter.weights))
    weights, sha256 = save_weights(out, "rewriter", {SHARED: {k: (old[k] + new[k]) / 2 for k in new}})
    mean = replace(later.rewriter, weights=weights, sha256=sha256)
    Pack(out, replace(later.manifest, rewriter=mean)).save()


if __name__ == "__main__":
    main()
