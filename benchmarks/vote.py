"""The six-expert vote beside one stock classifier and beside six passes with peft: speed, and agreement."""

import numpy as np
from sklearn.metrics import roc_auc_score

import biasfix
from biasfix.text.disguises import experts_text
from common import LANGS, forgetful, parser, plain_model, plain_pass, single_sentences, timed


def main() -> None:
    path = parser(__doc__).parse_args().rows
    for lang in LANGS:
        rows = single_sentences(path, lang, 250)
        texts, truth = [row["text"] for row in rows], [row["biased"] for row in rows]
        folded = [experts_text(text) for text in texts]
        pipeline = forgetful()
        list(pipeline.detect(texts[:8]))
        records, ours = timed(list[biasfix.Record], pipeline.detect(texts))
        stock = plain_model(None, lang)
        plain_pass(*stock, folded[:8])
        _, one = timed(plain_pass, *stock, folded)
        passes = [timed(plain_pass, *plain_model(f"{lang}-{expert}", lang), folded) for expert in range(1, 7)]
        six, plain = sum(seconds for _, seconds in passes), np.median([scores for scores, _ in passes], axis=0)
        fast = np.array([record.bias.score for record in records])
        print(
            f"{lang}: {len(rows)} sentences at {len(rows) / ours:.1f} a second; {one / ours:.2f} times one stock "
            f"classifier, {six / ours:.1f} times six peft passes; {np.mean((fast >= 0.5) == (plain >= 0.5)):.1%} of "
            f"verdicts agree; AUC {roc_auc_score(truth, fast):.4f} against {roc_auc_score(truth, plain):.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
