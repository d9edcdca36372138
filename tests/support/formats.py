"""Making and reading files of every format."""

import csv
import io

import openpyxl

from biasfix import Bias, Record
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.read.reader import read
from biasfix.formats.read.rows import Source
from biasfix.formats.write.outputs import write_rows
from biasfix.moderation.columns import RecordFields
from support.samples import BIASED, CLEAN

TEXTS = [BIASED["zh"], CLEAN["zh"], f"Sorry, but {BIASED['en'].lower()}", CLEAN["en"]]


CELLS = [["id", "text"], *([str(number), text] for number, text in enumerate(TEXTS))]


NAMES = ["a.jsonl", "a.json", "a.csv", "a.tsv", "a.xlsx", "a.parquet", "a.jsonl.gz", "a.csv.zst"]


def delimited(cells, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(cells)
    return out.getvalue()


def book(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, lines in sheets.items():
        sheet = workbook.create_sheet(name)
        for line in lines:
            sheet.append(line)
    workbook.save(path)
    return path


def texts(path, **options):
    return [row.text for row in read(path, Source(path.name), **options)]


def copy(path, output, output_format=None):
    """Read a file and write it again with a verdict's fields, without a model."""
    inputs = Inputs([path])
    fields = RecordFields([])
    with write_rows(inputs, output, fields, output_format) as writer:
        for row in inputs.rows():
            writer.write(row, fields.values(row, Record(text=row.text, bias=Bias(status="empty"))))
    return output
