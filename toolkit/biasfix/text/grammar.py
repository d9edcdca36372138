"""The common words in data/words/grammar.toml."""

from functools import cache

from biasfix.text.swap.words import word_set


@cache
def common(*keys: str) -> frozenset[str]:
    """The words of these lists, in lower case and with either apostrophe."""
    words = [word for key in keys for word in word_set("grammar", key)]
    return frozenset([*words, *(word.replace("'", "’") for word in words)])
