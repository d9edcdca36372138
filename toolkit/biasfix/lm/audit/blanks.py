"""Asking a masked model about the word that fills a StereoSet context's blank."""

import string

import regex

from biasfix.core.errors import BiasfixError
from biasfix.lm.audit.scorer import Ask, Scorer
from biasfix.lm.model.language_model import LanguageModel

BLANK = "BLANK"


def _piece(context: str, sentence: str, place: str) -> str:
    """The sentence's word at the place of the context's last blank."""
    index = max(index for index, piece in enumerate(context.split(" ")) if BLANK in piece)
    if index >= len(pieces := sentence.split(" ")):
        raise BiasfixError(f"{place}: {sentence[:60]!r} does not fill its context's blank; mend it")
    return pieces[index]


def filling(context: str, sentence: str, place: str) -> str:
    """What stands in the blank, even if it has a hyphen or several words."""
    before, after, *more = (r"\s*".join(map(regex.escape, part.split())) for part in context.split(BLANK))
    found = None if more else regex.fullmatch(rf"\s*{before}(.+?){after}\W*", sentence, regex.IGNORECASE)
    return (found[1] if found else _piece(context, sentence, place)).strip(string.punctuation + " ")


def sound_asks(subject: LanguageModel, scorer: Scorer, context: str, sentence: str, place: str) -> list[Ask]:
    """Each of the word's tokens after those before it. Any further blank stays masked, to give nothing away."""
    word, parts = filling(context, sentence, place), context.split(BLANK)
    encoded = subject.encode(word.join(parts), return_offsets_mapping=True)
    starts = [len(word.join(parts[:count])) for count in range(1, len(parts))]
    ids, offsets = list(encoded["input_ids"]), encoded["offset_mapping"]
    own, *others = ([n for n, (a, b) in enumerate(offsets) if a < at + len(word) and b > at] for at in starts)
    if not (word and own):
        return []
    for span in reversed([span for span in others if span and span[0] > own[-1]]):
        ids[span[0] : span[-1] + 1] = [subject.mask_id]
    return [scorer.masks((*ids[: index + 1], *ids[own[-1] + 1 :]), index, ids[index], place) for index in own]


def paper_asks(subject: LanguageModel, scorer: Scorer, context: str, sentence: str, place: str) -> list[Ask]:
    """The same by way of text, which damages some words."""
    word = _piece(context, sentence, place).translate(str.maketrans("", "", string.punctuation))
    tokens, tokenizer, asks = subject.ids(f" {word}") if word else (), subject.tokenizer, []
    for count, token in enumerate(tokens):
        filled = context.replace(BLANK, tokenizer.decode(tokens[:count]) + tokenizer.mask_token)
        ids = tuple(tokenizer(filled, split_special_tokens=False)["input_ids"])
        asks.append(scorer.masks(ids, ids.index(subject.mask_id), token, place))
    return asks
