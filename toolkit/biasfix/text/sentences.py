"""Sentence boundaries for mixed Chinese and English, in time linear in the text."""

from collections.abc import Iterator

import regex

from biasfix.text.links import mask_links

# UTF-8 bytes are close to tokens in both languages. This is 150 Chinese characters, or about 80 English words.
MAX_SENTENCE_BYTES = 450

ABBREVIATIONS = r"mr|mrs|ms|dr|prof|st|sr|jr|vs|gen|sen|rep|gov|lt|sgt|capt|fig|approx|[a-hj-z]"
# With no space after a full stop, a short word is read as a suffix (node.js) unless it is one of these.
_FIRST_WORDS = r"a|i|he|it|my|we|all|and|but|men|she|the|you|boys|that|they|this"
_BREAKS = r"\n\r\v\f\x85\u2028\u2029"
_QUOTED = "|".join(rf"{a}[^{a}{b}{_BREAKS}]{{1,200}}{b}" for a, b in ("“”", "「」", "『』", "《》", '""'))
_WORD = r"[a-z][a-z'’]{0,20}+"
_LINKING = r"are|is|at|to|of|in|the|a|be|can['’]?t|cannot|don['’]?t|should|must|belong"
# Stops that are put in for emphasis, or to get past a filter, end nothing.
_FALSE_STOPS = rf"""[.!]\ (?<=(?<![\w'’]\ ?)[a-z][a-z'’]{{0,20}}..)  # Girls. Are. Bad.
        (?:{_WORD}[.!]\ )+(?={_WORD}(?:[.!?]|$))
    |\.\ (?<=[a-z]..)(?:(?:{_LINKING})\.\ )+  # So girls. Are. Bad at it.
    |(?<=\p{{Han}})(?:。{{2,}}+  # 女。。。人
        |\ ?\.\ ?(?:(?<![^.。\n]{{6}}\.\ ?)|(?![^.。\n]{{4}})))(?=\p{{Han}})  # 开.车, with too little on one side
    |(?<=[女男])[.。](?=[人生性孩])|。(?:\p{{Han}}。){{2,}}(?=\p{{Han}})  # 女。人 or 开。车。不。行
"""
# Nothing here depends on letter case. A quotation stays with the sentence that reports or rejects it.
_TOKEN = regex.compile(
    rf"""(?P<end>[{_BREAKS}]|(?:{_QUOTED})(?<=[.!?。！？].)(?=\s*[“「"]|[ \t]+(?:the|we)\ ))  # "Go." The door
    |(?=[.!。]|\ \.)(?:{_FALSE_STOPS})
    |{_QUOTED}|(?<![A-Za-z0-9'’])(?:{ABBREVIATIONS})\.|\.{{2,}}  # not ends: “quoted text”, Dr., ...
    |(?P<end>[。！？｡]+[!?。！？]*[”’」』）)]*|[.!?]++[”’"')\]]*(?=\s|\p{{Han}})|(?<=\p{{Han}})[!?]+  # 好。 Yes! 好?
        |(?<=[a-z]{{2}})[.!?](?=(?:[a-z]{{5,20}}|{_FIRST_WORDS})\ ))  # tea.The site""",
    regex.VERBOSE | regex.IGNORECASE,
)
_LEAD = regex.compile(r"(?:[\s\ufeff]|[-*•>#]++(?=\s))*+")  # indentation, bullets and quote marks
_CUTS = [regex.compile(rf"(?r){cut}") for cut in (r"[。！？；;…]|[.!?]\s", r"[，、：]|[,:]\s", r"\s")]


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence. Only spacing and list marks lie between them."""
    masked = mask_links(text)
    start = 0
    for end in [*(token.end() for token in _TOKEN.finditer(masked) if token["end"]), len(text)]:
        while (start := _skip_lead(masked, start, end)) < end:
            stop = _cut(text, masked, start, end)
            yield start, start + len(text[start:stop].rstrip() or " ")
            start = stop


def _skip_lead(text: str, start: int, end: int) -> int:
    lead = _LEAD.match(text, start, end)
    return lead.end() if lead else start


def _cut(text: str, masked: str, start: int, end: int) -> int:
    """Where a sentence that is too long breaks: at its last clause, else its last space, else the limit."""
    encoded = text[start : min(end, start + MAX_SENTENCE_BYTES)].encode("utf-8", "replace")
    fits = encoded[:MAX_SENTENCE_BYTES].decode("utf-8", "ignore")
    limit = start + len(fits)
    if limit == end:
        return end
    cuts = (pattern.search(masked, start + len(fits) // 3, limit) for pattern in _CUTS)
    return next((cut.end() for cut in cuts if cut), limit)
