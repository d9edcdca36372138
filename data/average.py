"""Average a pack's rewriter with the one that it was trained on from.

    python data/average.py EARLIER_PACK LATER_PACK

The later pack is changed in place. The mean forgets less of the earlier rows than the later weights alone do.
"""

import argparse

from msgspec.structs import replace

from biasfix.packs.pack import SHARED, Pack, save_weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packs", nargs=2, type=Pack.open, metavar="PACK")
    earlier, later = parser.parse_args().packs
    if later.rewriter.continues != earlier.rewriter.sha256:
        parser.error("the second pack's rewriter was not trained with --from the first")
    old, new = earlier.adapter(earlier.rewriter), later.adapter(later.rewriter)
    weights, sha256 = save_weights(later.folder, "rewriter", {SHARED: {k: (old[k] + new[k]) / 2 for k in new}})
    mean = replace(later.rewriter, weights=weights, sha256=sha256)
    Pack(later.folder, replace(later.manifest, rewriter=mean)).save()
    (later.folder / later.rewriter.weights).unlink()


if __name__ == "__main__":
    main()
