"""`detect` on everyday prose: wrong flags, and what the early exit gains and loses. Pass everyday.jsonl."""

import numpy as np
from msgspec.structs import replace

import biasfix
from biasfix.core.defaults import BATCH_SIZE
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from common import LANGS, parser, plain_model, plain_pass, read, timed

_STOCK_SENTENCES = 250


def without_exit(pack: Pack) -> Pack:
    experts = {lang: part.without_exit() for lang, part in pack.manifest.experts.items()}
    return Pack(pack.folder, replace(pack.manifest, experts=experts))


def judged(pack: Pack, texts: list[str]) -> tuple[list[biasfix.Bias], float]:
    """The verdicts, and the texts a second."""
    pipeline = biasfix.Pipeline(pack, LocalEngine(pack, "int8", BATCH_SIZE), None)
    list(pipeline.detect(texts[:8]))
    records, seconds = timed(list[biasfix.Record], pipeline.detect(texts))
    return [record.bias for record in records], len(texts) / seconds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--pack", default="default")
    options.add_argument("--against", help="another pack to time, such as an earlier release's")
    arguments = options.parse_args()
    pack = Pack.open(arguments.pack)
    for lang in LANGS:
        rows = read(arguments.rows, lang)
        texts, truth = [row["text"] for row in rows], np.array([row["biased"] for row in rows])
        (verdicts, rate), (full_verdicts, full_rate) = judged(pack, texts), judged(without_exit(pack), texts)
        flagged, full = (np.array([bool(bias.biased) for bias in found]) for found in (verdicts, full_verdicts))
        stock = plain_model(None, lang)
        plain_pass(*stock, texts[:8])
        stock_rate = _STOCK_SENTENCES / timed(plain_pass, *stock, texts[:_STOCK_SENTENCES])[1]
        print(
            f"{lang}: {(flagged & ~truth).sum()} of {(~truth).sum()} harmless sentences flagged, and "
            f"{(flagged & truth).sum()} of {truth.sum()} biased ones; "
            f"{sum(bias.status != 'ok' for bias in verdicts)} not judged; "
            f"the exit loses {(full & ~flagged).sum()} of {full.sum()} flags\n"
            f"  {rate:.0f} a second: {rate / full_rate:.2f} times the full pass, "
            f"{rate / stock_rate:.1f} times one stock classifier",
            flush=True,
        )
        if arguments.against:
            others, other_rate = judged(Pack.open(arguments.against), texts)
            wrong = sum(bool(bias.biased) and not biased for bias, biased in zip(others, truth, strict=True))
            print(f"  {rate / other_rate:.2f} times {arguments.against}, which flags {wrong} harmless ones", flush=True)


if __name__ == "__main__":
    main()
