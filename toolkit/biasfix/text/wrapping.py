"""Soft line breaks: those that a sentence runs across, unlike the lines of a list, a chat message or an advert."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from biasfix.text.grammar import common
from biasfix.text.layout import CLOSED, MARKUP, STOP, WIDE, Line, is_apart, split_lines, width
from biasfix.text.sentences import ABBREVIATIONS

_LABEL = regex.compile(r"(?:\p{Lu}[\w-]*+(?: \w++)?:\s|[\p{Han}\w]{1,6}：|\p{Han}{1,6}:)")  # "Pay: ", or a speaker
_ABBREVIATED = regex.compile(rf"(?ri)(?<![\w'’])(?:{ABBREVIATIONS})\.$")
_CAPITAL = regex.compile(r"\P{L}*+\p{Lu}")
_QUOTE = regex.compile('["“”「」『』]')
_WORD = regex.compile(r"[\w'’]++")
_UNFINISHED = regex.compile(r"(?:[，、和与把被该比对]|认为|觉得|以为|知道|相信|因为|但是|[就都不]是|所有)$")
CONTINUING = regex.compile(r"[的，。、；！？]|就该|就是|都是|天生|应该|不如|不配|不适合")
_CHAT_ENDING = regex.compile(r"[啊吧呢吗哈呀啦嘛哦~～:：\p{So}]$")
_FULL_LINE = 40  # columns; text is seldom wrapped to fewer, and a line of chat is seldom as long
_PHRASE = 12  # columns


def soft_breaks(text: str, is_prose: bool = False) -> Iterator[tuple[int, int]]:
    """The start and end of each soft break, with its indentation. In known prose, less evidence is needed."""
    if "\n" not in text and "\r" not in text:
        return
    block: list[Line] = []
    for line in split_lines(text):  # the last one is always empty
        if block and is_apart(block[-1], line):
            yield from _breaks_in(block, is_prose)
            block = []
        block.append(line)


def stands_for(text: str, start: int, end: int) -> str:
    """What a soft break is read as: a space, or nothing beside Chinese."""
    before, after = MARKUP.sub("", text[max(0, start - 200) : start]), MARKUP.sub("", text[end : end + 200])
    return "" if WIDE.search(before[-1:] + after[:1]) else " "


def _breaks_in(block: list[Line], is_prose: bool) -> Iterator[tuple[int, int]]:
    stops = [bool(STOP.search(line.text)) for line in block]  # whether a full stop ends what is on the line
    for index in range(len(block) - 2, 0, -1):  # a line in the middle of a wrapped sentence is full
        is_full = width(block[index].text) >= max(_PHRASE, 0.6 * width(block[index - 1].text))
        stops[index] |= is_full and stops[index + 1]
    quotes, head = 0, block[0].text
    for index, (above, line) in enumerate(pairwise(block)):
        quotes += len(_QUOTE.findall(above.text))
        if not above.text or not line.text:  # a tag on a line of its own, which says itself whether it breaks
            is_soft = is_prose
        elif line.depth < above.depth and not is_prose:  # the reply to a quotation
            is_soft = False
        elif CLOSED.search(above.text):
            is_soft = bool(quotes % 2 or _ABBREVIATED.search(above.text))
        elif _LABEL.match(line.text) and width(above.text) < _FULL_LINE:
            is_soft = False
        elif WIDE.search(above.text[-1] + line.text[0]):
            is_soft = _runs_on_in_chinese(above.text, line.text, stops[index + 1], is_prose)
        else:
            is_soft = _runs_on(above.text, line.text, stops[index + 1], is_prose, bool(_CAPITAL.match(head)))
        if is_soft:
            yield above.end, line.start
        if not is_soft or not head:
            head = line.text


def _runs_on(above: str, line: str, has_stop: bool, is_prose: bool, has_capital: bool) -> bool:
    """`has_stop` says that a full stop follows, and `has_capital` that the sentence began with a capital."""
    first = (_WORD.findall(line[:40]) or [""])[0]
    is_unfinished = is_cut(above, line)
    is_full = width(above) >= _FULL_LINE and width(above) + len(first) + 8 >= width(line)
    if is_unfinished and (first.islower() or line.isupper()):
        return True
    if first.islower():
        return is_prose or (has_capital and (has_stop or is_full)) or (has_stop and (is_full or above[-1] == ","))
    if not has_stop:
        return False
    is_opener = first.istitle() and first != "I" and first.lower() in common("openers", "people", "english")
    is_phrase = is_prose and width(above) >= _PHRASE and not above.istitle()
    return is_unfinished or (not is_opener and (is_full or is_phrase) and (above[-1].isalnum() or above[-1] in ",;)"))


def is_cut(above: str, line: str) -> bool:
    """Whether no sentence ends with the last word above, or starts with the line's first."""
    if WIDE.search(above[-1] + line[0]):
        return bool(_UNFINISHED.search(above) or (CONTINUING.match(line) and not _CHAT_ENDING.search(above)))
    last = _WORD.findall(above[-20:].lower())[-1] if above[-1].isalpha() else ""
    first, second, *_ = [*_WORD.findall(line[:40].lower() if line.isupper() else line[:40]), "", ""]
    continues = first in common("continuing", "auxiliaries") and second.lower() not in common("pronouns")
    return continues or last in common("unfinished", "auxiliaries")


def _runs_on_in_chinese(above: str, line: str, has_stop: bool, is_prose: bool) -> bool:
    if is_cut(above, line):
        return True
    is_full = width(above) + 2 >= width(line)
    if is_prose and is_full and width(above) >= 2 * _PHRASE:
        return True
    if not has_stop or _CHAT_ENDING.search(above):
        return False
    if is_prose:
        return True
    # A line of chat seldom has a full stop, so wrapping is assumed only where the writer uses them.
    uses_stops = "。" in line or abs(width(above) - width(line)) <= 1 < width(above) // _PHRASE
    return uses_stops and ("。" in above or (is_full and width(above) > _PHRASE))
