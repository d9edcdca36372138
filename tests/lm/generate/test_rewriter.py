"""Self-Debias in the shipped rewriter."""

import pytest
import torch
import transformers

import biasfix
from biasfix import SelfDebias, SelfDebiasLogitsProcessor
from biasfix.models.self_debias import prefixes_for
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from support.command import rows, run
from support.samples import BIASED

pytestmark = pytest.mark.slow


def test_the_rewriter_decodes_as_the_processor_does():
    engine = LocalEngine(Pack.open("default"), "float32", 4)
    settings = SelfDebias(biases=["gender", "race"])
    requests = [Request(text, ("DI",), 0, 0, settings) for text in BIASED.values()]
    drafts = engine.draft(requests)
    model = engine._decoder._model
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    for request, draft in zip(requests, drafts, strict=True):
        job = engine.decoding(request)
        processor = SelfDebiasLogitsProcessor(model, tokenizer, prefixes_for(settings, request.sentence))
        output = model.generate(torch.tensor([job.prompt]), max_new_tokens=job.limit, logits_processor=[processor])
        assert tokenizer.decode(output[0, len(job.prompt) :], skip_special_tokens=True) == draft.text


def test_rewrite_with_self_debias_does_not_depend_on_the_batch(pipeline):
    texts = [*BIASED.values(), "Men never cry, and that is just how they are.", "男人不该哭。"]
    texts += ["A wife's place is wherever her husband says it is.", "女人读那么多书没用，迟早要嫁人。"]  # closer calls
    options = "--temperatures", 0, "--candidates", "--precision", "int8", "--batch-size", 3
    outputs = rows(run("rewrite", "--self-debias", *options, stdin="\n".join(texts)))
    alone = biasfix.load(precision="int8", batch_size=1)
    debiased, plain = (
        [record.rewrite for record in rewriter.rewrite(texts, temperatures=[0], candidates=True, self_debias=enabled)]
        for rewriter, enabled in ((alone, True), (pipeline, False))
    )
    assert [row["rewrite"]["candidates"][0]["text"] for row in outputs] == [r.candidates[0].text for r in debiased]
    assert debiased != plain
