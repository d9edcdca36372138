"""Markup, links and code survive a rewrite, and offsets index the original."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasfix.rewriting.placing import apply, placed
from biasfix.splitting.markup import marks
from biasfix.splitting.pieces import pieces
from biasfix.voting.reading import Sentence
from helpers import BIASED, CLEAN, rows, run

SCRAPS = [
    *["<b>", "</b>", "<p>", "</p>", '<a href="a.html" title="Hi there">', "</a>", "<!--", "-->", "<pre>", "</pre>"],
    *["**", "*", "_", "~~", "`", "```\n", "[", "](a.html)", "|", "&amp;", "&#x1F600;", "{name}", "[b]", "[/b]"],
    *["\n", "\r\n", " ", ". ", "。", "👩‍🔬", "e\u0301", "Ｗ", "girls", "are bad", "女人", "在家", "# ", "- ", "<", ">"],
]
DOCUMENTS = st.lists(st.sampled_from(SCRAPS), max_size=20).map("".join)


def markup(text):
    return [text[mark.start : mark.end] for mark in marks(text) if mark.kind != "entity"]


@pytest.mark.parametrize(
    "marked",
    [
        "Girls are **bad** at _physics_.",
        '<p class="x"><b>Girls</b> are bad at&#32;physics.</p>',
        "[Girls](https://example.com/a_(b)) are bad at physics.",
        "| 1 | Girls are bad at physics. |",
        "[b]Girls are bad at physics.[/b]",
    ],
)
def test_markup_does_not_move_a_score(pipeline, marked):
    plain, found = pipeline.detect([BIASED["en"], marked])
    assert found.bias.score == plain.bias.score


@settings(max_examples=500)
@given(DOCUMENTS)
def test_every_character_of_a_sentence_has_its_place_in_the_original(text):
    for piece in pieces(text):
        assert 0 <= piece.start < piece.end <= len(text)
        if (setting := piece.setting) is None:
            assert text[piece.start : piece.end] == piece.text
            continue
        shift = piece.start - setting.starts[0]
        for char, start, end in zip(piece.text, setting.starts, setting.ends, strict=True):
            assert text[start + shift : end + shift] in {"&": ["&", "&amp;"], "😀": ["&#x1F600;"]}.get(char, [char])


@settings(max_examples=500)
@given(DOCUMENTS, st.sampled_from([("girls", "some people"), ("are bad", ""), ("女人", "谁都"), ("在家", "在家<")]))
def test_an_edit_leaves_the_markup_or_is_refused(text, change):
    for piece in pieces(text):
        if not piece.code and change[0] in piece.text:
            sentence = Sentence(piece.start, piece.end, piece.text, "en", None, piece.setting)
            if (edits := placed(sentence, piece.text.replace(*change))) is not None:
                assert markup(apply(text, edits)) == markup(text)


@settings(max_examples=15)
@given(DOCUMENTS, st.sampled_from(list(BIASED.values())), DOCUMENTS)
def test_spans_and_edits_index_the_original(remembering, before, sentence, after):
    text = f"{before}\n{sentence}\n{after}"
    (record,) = remembering.rewrite(text, temperatures=[0])
    assert sentence in [text[span.start : span.end] for span in record.bias.spans]
    assert apply(text, record.rewrite.edits) == record.rewrite.text
    assert markup(record.rewrite.text) == markup(text)


MARKDOWN = f"""---
title: Notes
---
# Notes

**女人**就该在家带孩子。 See [the guide](https://example.com/a_b?c=1&d=2) and `x = "girls"`.

```python
print("{BIASED["en"]}")
```

    {BIASED["en"]}
"""
HTML = f"""<html><style>
p {{ color: red }}
</style>
<p class="a">{CLEAN["en"]} <a href="/b?c=1&amp;d=2">女人就该在家带孩子。</a></p>
<script>
alert("{BIASED["en"]}")
</script></html>"""


@pytest.mark.parametrize(("name", "document"), [("a.md", MARKDOWN), ("a.html", HTML)], ids=["md", "html"])
def test_a_document_changes_in_its_biased_prose_alone(tmp_path, name, document):
    (tmp_path / name).write_bytes(document.replace("\n", "\r\n").encode())
    done = run("rewrite", tmp_path / name)
    old, new = document.split("\n"), done.stdout.decode().split("\r\n")
    ((before, after),) = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    assert "女人" in before and "女人" not in after and markup(after) == markup(before)
    assert "failed" in done.stderr  # the bias in its code is not passed off as clean
    (whole,) = rows(run("rewrite", "--text", document.split("\n\n    ")[0], "--format", "jsonl"))
    assert whole["rewrite"]["text"] == document.split("\n\n    ")[0].replace(before, after)
