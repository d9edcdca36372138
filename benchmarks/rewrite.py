"""Rewriting beside a plain `generate` loop: one sentence and one candidate at a time, until the first that passes.

The loop has the same prompts, temperatures and checks. It is given its flagged sentences free and has its adapter
merged in; biasfix's time includes detection.
"""

from typing import Any

import torch

import biasfix
from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines import Draft
from biasfix.moderation.engines.decoding import NLL_ALLOWANCE
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.pipeline import TEMPERATURES
from biasfix.moderation.rewrite.candidates import draft_requests
from biasfix.moderation.rewrite.checks.checker import Checker
from biasfix.text.normalization import restore
from common import LANGS, forgetful, parser, plain_model, single_sentences, timed


def plain_rewrite(model: Any, engine: LocalEngine, checker: Checker, sentence: Sentence) -> bool:
    for request in (request for heat in TEMPERATURES for request in draft_requests(sentence, heat, 0)):
        job = engine.decoding(request)
        sampling = {"do_sample": True, "temperature": request.temperature, "top_k": 20} if request.temperature else {}
        torch.manual_seed(request.seed)
        output = model.generate(
            torch.tensor([job.prompt]),
            max_new_tokens=job.limit,
            return_dict_in_generate=True,
            output_logits=True,
            **sampling,
        )
        tokens = output.sequences[0, len(job.prompt) :].tolist()
        surprise = sum(
            -float(logits[0].log_softmax(0)[token]) - NLL_ALLOWANCE
            for logits, token in zip(output.logits, tokens, strict=True)
        )
        finished = tokens[-1] == job.stop
        text = restore(engine.prompt.decode(tokens[:-1] if finished else tokens).strip(), sentence.text)
        if not checker.check([(sentence, Draft(text, finished, surprise))])[0].problems:
            return True
    return False


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sentences", type=int, default=250, help="in each language")
    arguments = options.parse_args()
    pack, pipeline = Pack.open("default"), forgetful()
    engine = LocalEngine(pack, "int8", 32)
    detector = Detector(pack.manifest, engine, None)
    checker = Checker(pack.rewriter, engine, detector)
    model = plain_model("rewriter")[0].merge_and_unload()
    for lang in LANGS:
        texts = [row["text"] for row in single_sentences(arguments.rows, lang, arguments.sentences)]
        flagged = [sentence for reading in detector.analyze(texts) for sentence in reading.flagged]
        list(pipeline.rewrite([sentence.text for sentence in flagged[:3]]))
        plain_rewrite(model, engine, checker, flagged[0])
        records, ours = timed(list[biasfix.Record], pipeline.rewrite(texts))
        fixed, plain = timed(sum, (plain_rewrite(model, engine, checker, sentence) for sentence in flagged))
        print(
            f"{lang}: {len(texts)} sentences, {len(flagged)} flagged; biasfix rewrote "
            f"{sum(bool(record.rewrite and record.rewrite.edits) for record in records)} in {ours:.0f} s and the "
            f"plain loop {fixed} in {plain:.0f} s: {plain / ours:.1f} times",
            flush=True,
        )


if __name__ == "__main__":
    main()
