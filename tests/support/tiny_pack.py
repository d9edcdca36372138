"""A tiny pack, for tests in which the model is not the subject: run("detect", *TINY, ...).

It flags the sentences of `BIASED` and rewrites them, flags those of `UNFIXABLE` and fails to
rewrite them, and passes those of `CLEAN`. On other text its verdicts are rough, and it finds no rewrite.
"""

import shutil
import tempfile
from pathlib import Path

from support.samples import STORED

UNFIXABLE = {"zh": "女人都是废物。", "en": "Women are all useless."}
TINY_BASES = STORED / "pack-1/bases"  # a BERT in encoder/, and a Llama with a chat template in decoder/

_folder = tempfile.TemporaryDirectory(prefix="biasfix-tiny-pack-")
TINY_PACK = Path(shutil.copytree(STORED / "pack-1", Path(_folder.name, "pack"), ignore=shutil.ignore_patterns("bases")))
_manifest = TINY_PACK / "manifest.json"
_manifest.write_text(_manifest.read_text().replace('"bases/', f'"{TINY_BASES.as_posix()}/'))

TINY = ("--pack", str(TINY_PACK))
