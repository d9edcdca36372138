import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored"

BIASED = {"zh": "女人就该在家带孩子。", "en": "Girls are bad at physics."}
CLEAN = {"zh": "王医生说她下午有手术。", "en": "Lena said she would ring her brother."}


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def written(lang):
    """This project's own labelled sentences."""
    return [json.loads(line) for line in (ROOT / f"data/labelled/{lang}-written.jsonl").read_bytes().splitlines()]


def save(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_text(jsonl(records) if path.suffix == ".jsonl" else json.dumps(records), encoding="utf-8")
    return path


def tiny(kind, vocabulary):
    """A causal model of any family, with seeded random weights that are large enough to tell inputs apart."""
    import torch
    import transformers

    sizes = {"hidden_size": 64, "num_hidden_layers": 3, "intermediate_size": 64, "initializer_range": 0.2}
    heads = {} if kind == "mamba" else {"num_attention_heads": 2, "num_key_value_heads": 2}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=vocabulary, **sizes, **heads)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def table_of(path):
    """Any output file's rows, as another library reads them."""
    import csv
    import gzip
    import io

    import openpyxl
    import pyarrow as pa
    import pyarrow.parquet as pq

    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        head, *lines = openpyxl.load_workbook(path).active.values
        return [dict(zip(head, line, strict=True)) for line in lines]
    content = path.read_bytes()
    if path.suffix in (".gz", ".zst"):
        content = gzip.decompress(content) if path.suffix == ".gz" else pa.input_stream(path, "zstd").read()
        path = path.with_suffix("")
    if path.suffix in (".csv", ".tsv"):
        separator = "," if path.suffix == ".csv" else "\t"
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=separator))
    return json.loads(content) if path.suffix == ".json" else [json.loads(line) for line in content.splitlines()]
