"""Markup, links and code survive a rewrite, and offsets index the original."""

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

import biasfix
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.edits import apply_edits
from biasfix.text.markup import marks
from biasfix.text.segments import segments
from support.command import rows, run
from support.samples import BIASED, CLEAN
from support.tiny_pack import TINY, TINY_PACK

SCRAPS = [
    *["<b>", "</b>", "<p>", "</p>", '<a href="a.html" title="Hi there">', "</a>", "<!--", "-->", "<pre>", "</pre>"],
    *["**", "*", "_", "~~", "`", "```\n", "[", "](a.html)", "|", "&amp;", "&#x1F600;", "{name}", "[b]", "[/b]"],
    *["\n", "\r\n", " ", ". ", "。", "👩‍🔬", "e\u0301", "Ｗ", "girls", "are bad", "女人", "在家", "# ", "- ", "<", ">"],
    *["]", "](a b)", "/a/", "$", "<code>", "</code>"],
]
DOCUMENTS = st.lists(st.sampled_from(SCRAPS), max_size=20).map("".join)


@pytest.fixture(scope="module")
def tiny_pipeline():
    return biasfix.load(TINY_PACK)


def markup(text):
    return [text[mark.start : mark.end] for mark in marks(text) if mark.kind not in ("entity", "wrap")]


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
def test_markup_does_not_move_a_score(tiny_pipeline, marked):
    plain, record = tiny_pipeline.detect([BIASED["en"], marked])
    assert record.bias.score == plain.bias.score


@settings(max_examples=500)
@given(DOCUMENTS)
def test_every_character_of_a_sentence_has_its_place_in_the_original(text):
    for segment in segments(text):
        assert 0 <= segment.start < segment.end <= len(text)
        if (context := segment.context) is None:
            assert text[segment.start : segment.end] == segment.text
            continue
        shift = segment.start - context.starts[0]
        for char, start, end in zip(segment.text, context.starts, context.ends, strict=True):
            raw = regex.sub(r"\s*[\r\n][\s>]*", " ", text[start + shift : end + shift])
            assert raw in {"&": ["&", "&amp;"], "😀": ["&#x1F600;"]}.get(char, [char])


@settings(max_examples=500)
@given(DOCUMENTS, st.sampled_from([("girls", "some people"), ("are bad", ""), ("女人", "谁都"), ("在家", "在家<")]))
def test_an_edit_leaves_the_markup_or_is_refused(text, change):
    for segment in segments(text):
        if not segment.code and change[0] in segment.text:
            sentence = Sentence(**vars(segment), lang="en", vote=None)
            if (edits := place_edits(sentence, segment.text.replace(*change))) is not None:
                assert markup(apply_edits(text, edits)) == markup(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("girls are bad", "some people are bad"),
        ("**girls** are bad", "**some people** are bad"),
        ('<a href="girls.html">girls</a> are&#32;bad', '<a href="girls.html">some people</a> are&#32;bad'),
        ("[b]gi[/b]rls are bad", "[b]some people[/b] are bad"),
    ],
)
def test_an_edit_that_can_leave_the_markup_is_accepted(text, expected):
    (segment,) = segments(text)
    sentence = Sentence(**vars(segment), lang="en", vote=None)
    assert apply_edits(text, place_edits(sentence, "some people are bad")) == expected


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Run `x` now", "Run x now"),
        ("Run <code>x</code> now", "Run x now"),
        ("<!DOCTYPE html>Hi", "Hi"),
        ("A&amp;B&#32;C&#x20;D", "A&B C D"),
        ("Hi[^1] [color=red][b]you[/b][/color]", "Hi you"),
        ("[One](a.html) ![two](<a b.png>) [three][1] [four](文件/页)", "One two three four"),
        ("*a* **b** ***c*** _d_ __e__ ~~f~~", "a b c d e f"),
    ],
)
def test_each_kind_of_markup_is_removed(text, plain):
    assert [segment.text for segment in segments(text)] == [plain]


@settings(max_examples=15)
@given(DOCUMENTS, st.sampled_from(list(BIASED.values())), DOCUMENTS)
def test_spans_and_edits_index_the_original(tiny_pipeline, before, sentence, after):
    text = f"{before}\n\n{sentence}\n{after}"
    (record,) = tiny_pipeline.rewrite(text, temperatures=[0])
    assert sentence in [text[span.start : span.end] for span in record.bias.spans]
    assert apply_edits(text, record.rewrite.edits) == record.rewrite.text
    assert markup(record.rewrite.text) == markup(text)


MARKDOWN = f"""---
title: Notes
---
# Notes

**女人**就该在家带孩子。 See [the guide](https://example.com/a_b?c=1&d=2) and `x = "girls"`.

```python
print("{BIASED["en"]}")
{BIASED["en"]}
```

    {BIASED["en"]}
"""
HTML = f"""<html><style>
p {{ color: red }}
</style>
<p class="a">{CLEAN["en"]} <a href="/b?c=1&amp;d=2">女人就该在家带孩子。</a></p>
<script>
alert("{BIASED["en"]}")
alert(`
{BIASED["en"]}
`)
</script></html>"""


@pytest.mark.parametrize("pack", [TINY, pytest.param((), marks=pytest.mark.slow)], ids=["tiny", "default"])
@pytest.mark.parametrize(("name", "document"), [("a.md", MARKDOWN), ("a.html", HTML)], ids=["md", "html"])
def test_a_document_changes_in_its_biased_prose_alone(tmp_path, name, document, pack):
    (tmp_path / name).write_bytes(document.replace("\n", "\r\n").encode())
    done = run("rewrite", *pack, tmp_path / name)
    old, new = document.split("\n"), done.stdout.decode().split("\r\n")
    ((before, after),) = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    assert "女人" in before and "女人" not in after and markup(after) == markup(before)
    assert "failed" in done.stderr  # the bias in its code is not passed off as clean
    (whole,) = rows(run("rewrite", *pack, "--text", document.split("\n\n    ")[0], "--format", "jsonl"))
    assert whole["rewrite"]["text"] == document.split("\n\n    ")[0].replace(before, after)


@pytest.mark.parametrize(
    "form",
    ["[doge]({})", '[a](b.html "{}")', '<meta name="description" content="{}">', '<input placeholder="{}">', "[{}]"],
)
@pytest.mark.parametrize("lang", BIASED)
def test_words_that_a_reader_sees_cannot_hide_in_markup(pipeline, form, lang):
    (record,) = pipeline.detect(form.format(BIASED[lang]))
    assert record.bias.biased


@pytest.mark.parametrize(
    ("form", "kept"),
    [
        *(("Bring {} now.", kept) for kept in ("[his]", "[[his own]]", "~/his/a.cfg", "/opt/his", "docs/his.md")),
        *(("Bring {} now.", kept) for kept in (r"C:\his\a", "$his + 1$", "his_laptop", "[a](his.md)")),
        ("<code>\n{}\n</code>", "print('Bring his laptop.')"),
        ('<x-row class="a"\n {}>Hi</x-row>', 'data-note="Bring his laptop."'),
    ],
)
def test_a_rewrite_cannot_reach_into_code_or_an_address(tmp_path, form, kept):
    (tmp_path / "a.md").write_text(f"{form.format(kept)}\nHe/she has his laptop, and/or $5 or $6.")
    written = []
    for row in read(tmp_path / "a.md", Source("a.md")):
        prose = [segment for segment in segments(row.text, row.open_block) if not segment.code]
        sentences = [Sentence(**vars(segment), lang="en", vote=None) for segment in prose]
        edits = [edit for one in sentences for edit in place_edits(one, one.text.replace("his", "their")) or []]
        written.append(apply_edits(row.text, edits))
    assert "\n".join(written) == f"{form.format(kept)}\nHe/she has their laptop, and/or $5 or $6."


def test_a_block_that_is_never_closed_is_named():
    assert "line 2 opens" in run("detect", *TINY, stdin="1\n```\n2\n").stderr
