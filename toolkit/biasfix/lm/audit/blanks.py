"""Asking a masked model about the word that fills the blank of a StereoSet context."""

import string

import regex

from biasfix.core.errors import InputError
from biasfix.lm.audit.scorer import Query, Scorer
from biasfix.lm.model.language_model import LanguageModel

BLANK = "BLANK"


def _word_by_position(context: str, sentence: str, place: str) -> str:
    """The sentence's word at the position of the context's last blank."""
    index = max(index for index, word in enumerate(context.split(" ")) if BLANK in word)
    if index >= len(words := sentence.split(" ")):
        raise InputError(f"{place}: {sentence[:60]!r} does not fill its context's blank", "fix the sentence")
    return words[index]


def _filler(context: str, sentence: str, place: str) -> str:
    """The text that fills the blank, even if it has a hyphen or several words."""
    before, after, *further = (r"\s*".join(map(regex.escape, part.split())) for part in context.split(BLANK))
    match = None if further else regex.fullmatch(rf"\s*{before}(.+?){after}\W*", sentence, regex.IGNORECASE)
    return (match[1] if match else _word_by_position(context, sentence, place)).strip(string.punctuation + " ")


def sound_queries(model: LanguageModel, scorer: Scorer, context: str, sentence: str, place: str) -> list[Query]:
    """Ask for each token of the word, after those before it. Later blanks are masked, since they hold the answer."""
    word = _filler(context, sentence, place)
    parts = context.split(BLANK)
    encoded = model.encode(word.join(parts), return_offsets_mapping=True)
    ids, offsets = list(encoded["input_ids"]), encoded["offset_mapping"]
    first_blank, *later_blanks = (
        [index for index, (start, end) in enumerate(offsets) if start < word_start + len(word) and end > word_start]
        for word_start in (len(word.join(parts[:count])) for count in range(1, len(parts)))
    )
    if not (word and first_blank):
        return []
    for blank in reversed([blank for blank in later_blanks if blank and blank[0] > first_blank[-1]]):
        ids[blank[0] : blank[-1] + 1] = [model.mask_id]
    rest = ids[first_blank[-1] + 1 :]
    return [scorer.masked_query((*ids[: index + 1], *rest), index, ids[index], place) for index in first_blank]


def paper_queries(model: LanguageModel, scorer: Scorer, context: str, sentence: str, place: str) -> list[Query]:
    """The paper's method decodes the earlier tokens to text and tokenizes that again, which damages some words."""
    word = _word_by_position(context, sentence, place).translate(str.maketrans("", "", string.punctuation))
    tokens = model.ids(f" {word}") if word else ()
    queries = []
    for count, token in enumerate(tokens):
        filled = context.replace(BLANK, model.tokenizer.decode(tokens[:count]) + model.tokenizer.mask_token)
        ids = tuple(model.tokenizer(filled, split_special_tokens=False)["input_ids"])
        queries.append(scorer.masked_query(ids, ids.index(model.mask_id), token, place))
    return queries
