"""Chinese word segmentation with jieba, which is loaded without its warnings and log lines."""

import logging
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from biasfix.core.files import cache_folder


@cache
def jieba_tokenizer() -> Any:
    with warnings.catch_warnings(action="ignore"):  # jieba's source has old escapes and imports
        import jieba
    jieba.setLogLevel(logging.CRITICAL)  # it logs an error, and carries on, where its cache cannot be written
    tokenizer = jieba.Tokenizer()
    with suppress(OSError):
        tokenizer.tmp_dir = str(cache_folder())  # it would otherwise trust a file in the shared temporary folder
    return tokenizer


@cache
def jieba_tagger() -> Any:
    tokenizer = jieba_tokenizer()
    with warnings.catch_warnings(action="ignore"):
        import jieba.posseg
    return jieba.posseg.POSTokenizer(tokenizer)
