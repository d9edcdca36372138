"""Web addresses, email addresses and @mentions."""

import regex

_REST = r"[!#-&*-;=?-~]*[A-Za-z0-9/=#_-]"
# Chinese prose follows a link with no space, so Chinese is part of one only where the address itself shows that it is.
_TITLE = r"\p{Han}[\p{Han}A-Za-z0-9_·-]{0,19}+(?!\p{Han})"
_NEEDS_TITLE = r"/(?:wiki|item|view|entry|zh(?:-[a-z]+)?|(?:tag|topic|article|post|page)s?|category|search|\p{Han}+)/"
_CHINESE_PART = (
    rf"(?:(?<={_NEEDS_TITLE}|[?&][a-z_]{{1,20}}=){_TITLE}"  # /wiki/标题 or ?q=标题
    rf"|(?<=[/#_-]){_TITLE}(?=/|\.(?:s?html?|php|aspx?|md|pdf|docx?|png|jpe?g)\b|[?&][a-z_]{{1,20}}=))"  # /标题.html
)
_WEB = rf"(?:https?://|(?<![A-Za-z])www\.){_REST}(?:{_CHINESE_PART}(?:{_REST})?)*"
_USER = r"(?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]"

ADDRESS = regex.compile(rf"{_WEB}|{_USER}{{1,64}}@[A-Za-z0-9_-]++(?:\.[A-Za-z0-9_-]++)+", regex.IGNORECASE)
LINK = regex.compile(rf"{_WEB}|{_USER}{{0,64}}@[A-Za-z0-9_]+(?:[.-][A-Za-z0-9_]+)*", regex.IGNORECASE)
_SIGN = regex.compile(r"@|://|[wW]\.")  # far quicker to look for than a link


def mask_links(text: str) -> str:
    """Replace each link with as many zeros, so that no pattern matches inside it and offsets stay valid."""
    return LINK.sub(lambda link: "0" * len(link[0]), text) if _SIGN.search(text) else text


def without_addresses(text: str) -> str:
    """Replace each web or email address with a space. A mention stays, since it can be a sentence's subject."""
    return ADDRESS.sub(" ", text) if _SIGN.search(text) else text
