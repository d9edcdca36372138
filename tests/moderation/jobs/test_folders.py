"""Folders and patterns as input, and a folder as output."""

import gzip

import pytest

from support.command import refused, rows, run
from support.formats import CELLS, TEXTS, delimited, texts
from support.samples import CLEAN, save, table_of
from support.tiny_pack import TINY


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/a.txt").write_text(f"{CLEAN['en']}\n")
    (tmp_path / "in/deep/b.csv.gz").write_bytes(gzip.compress(delimited(CELLS[:3]).encode()))
    (tmp_path / "in/empty.jsonl").touch()
    (tmp_path / "in/~$lock.xlsx").write_text("x")
    (tmp_path / "in/photo.png").write_bytes(b"\x89PNG")
    return tmp_path / "in"


def test_a_folder_or_a_pattern_gives_one_output(folder):
    done = run("detect", *TINY, folder, "--origin")
    assert [row["text"] for row in rows(done)] == [CLEAN["en"], *TEXTS[:2]]
    assert rows(done)[-1]["origin"] == {"file": str(folder / "deep/b.csv.gz"), "row": 3}
    assert "photo.png" in done.stderr
    assert len(rows(run("detect", *TINY, folder / "**/*.gz"))) == 2
    assert "pattern" in refused("detect", *TINY, folder / "*.tsv")
    for name in ("all.csv", "all.xlsx", "all.parquet"):
        run("detect", *TINY, folder, "-o", folder.parent / name)
        assert [row["id"] or None for row in table_of(folder.parent / name)] == [None, "0", "1"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], ["a.txt.jsonl", "deep/b.csv.gz", "empty.jsonl"]),
        (["--format", "xlsx"], ["a.txt.xlsx", "deep/b.csv.gz.xlsx", "empty.jsonl.xlsx"]),
        (["--format", "parquet"], ["a.txt.parquet", "deep/b.csv.gz.parquet", "empty.jsonl.parquet"]),
    ],
)
def test_a_folder_gets_one_output_for_each_input(folder, options, names):
    out = folder.parent / "out"
    run("detect", *TINY, folder, "-o", f"{out}/", *options)
    assert sorted(str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()) == names
    assert [texts(out / name) for name in names] == [[CLEAN["en"]], TEXTS[:2], []]


def test_a_folder_is_never_written_into_itself(folder):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    for out in (f"{folder}/", folder / "a.txt"):
        assert "would overwrite an input" in run("rewrite", *TINY, folder, "-o", out, status=2).stderr
    for arguments in (["rewrite", "-o", f"{folder}/fixed/"], ["detect", "--shard", "1/2", "-o", folder / "part.jsonl"]):
        assert "inside the input, and would be read again" in run(*arguments, *TINY, folder, status=2).stderr
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_linked_folders_are_read_once(folder):
    save(folder.parent / "other/c.jsonl", [{"text": "1"}])
    (folder / "linked").symlink_to(folder.parent / "other")
    (folder / "loop").symlink_to(folder)
    assert [row["text"] for row in rows(run("detect", *TINY, folder))] == [CLEAN["en"], *TEXTS[:2], "1"]


def test_a_later_file_with_no_text_is_refused_before_any_work(folder):
    (folder / "z.csv").write_text("id,body\n1,a\n")
    done = run("detect", *TINY, folder, status=2)
    assert "z.csv" in done.stderr and not done.stdout
