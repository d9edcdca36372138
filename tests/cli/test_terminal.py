"""No control code in a user's text reaches a terminal, from any command or in any format."""

import json
import os
import pty
import re
import sys
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest

from biasfix.cli import main
from support.formats import delimited
from support.samples import save
from support.tiny_pack import TINY

HOSTILE = "a\x1b]0;t\x07 \x9b2J b\rc\x08 \u202e"
TABLE = ["--group", "group", "--label", "label"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [
        {"text": f"He ran. {HOSTILE}", "group": group, "label": label, "prediction": 1, HOSTILE: 1}
        for group in (HOSTILE, "male")
        for label in (0, 1)
    ]
    save(tmp_path / "a.jsonl", records)
    Path("a.csv").write_bytes(delimited([records[0], *(record.values() for record in records)]).encode("utf-16"))
    bias = {"status": "ok", "biased": True, "score": 1, "labels": [HOSTILE], "spans": []}
    save(tmp_path / "judged.jsonl", [{"text": HOSTILE, "bias": bias}])


def on_terminal(*arguments):
    """All that the command shows, without its own codes for colours and progress bars."""
    reader, child = pty.openpty()
    tty.setraw(child)

    def read():
        shown = b""
        with suppress(OSError):  # how Linux reports that the other side has closed
            while block := os.read(reader, 65536):
                shown += block
        os.close(reader)
        return shown.decode()

    with ThreadPoolExecutor() as pool, open(child, "w", encoding="utf-8") as terminal:  # noqa: PTH123
        shown = pool.submit(read)
        with mock.patch.multiple(sys, stdout=terminal, stderr=terminal), suppress(SystemExit):
            main([os.ttyname(child) if word == "TTY" else word for word in arguments])
    return re.sub(r"\r?\x1b\[(?:[\d;]*m|\?25[hl]|1A|2K)\r?", "", shown.result())


@pytest.mark.parametrize(
    "arguments",
    [
        *(["swap", "a.jsonl", "--format", name] for name in ("text", "csv", "tsv", "json")),
        ["swap", "a.csv"],
        ["swap", "a.csv", "-o", "TTY"],
        ["detect", *TINY, "a.csv", "--format", "csv"],
        ["rewrite", *TINY, "a.jsonl", "--format", "text"],
        ["report", "judged.jsonl", "-o", "-"],
        ["rebalance", "a.csv", *TABLE, "--strategy", "baseline"],
        ["rebalance", "a.csv", *TABLE, "--strategy", "baseline", "--json"],
        ["fairness", "a.csv", *TABLE],
        ["fairness", "a.csv", *TABLE, "--json"],
        ["swap", f"{HOSTILE}.txt"],
        ["swap", f"--{HOSTILE}"],
        ["fairness", "a.csv", HOSTILE, *TABLE],
        ["swap", "a.csv", "--format", HOSTILE],
    ],
    ids=lambda arguments: ascii([word for word in arguments if word not in TINY]),
)
def test_control_codes_are_shown_as_text(arguments):
    shown = on_terminal(*arguments)
    assert "]0;t" in shown
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", shown)


def test_json_on_a_terminal_keeps_its_meaning():
    lines = on_terminal("swap", "a.jsonl", "--format", "jsonl").splitlines()
    assert json.loads(lines[0])["swap"]["text"] == f"She ran. {HOSTILE}"
    result = json.loads(on_terminal("rebalance", "a.csv", *TABLE, "--strategy", "baseline", "--json"))
    assert {cell["group"] for cell in result["cells"]} == {HOSTILE, "male"}
