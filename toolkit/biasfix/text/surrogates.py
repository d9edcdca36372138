"""Lone surrogates: half of an emoji, as at the end of a truncated post."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def replace_surrogates(text: str) -> str:
    """Replace each with U+FFFD, since tokenizers and UTF-8 refuse them. Offsets into the text stay valid."""
    return _SURROGATE.sub("\ufffd", text)
