"""Why a sentence was flagged, in plain words."""

from biasfix.core.records import Span, Term

_ASPECTS = {"AC": "roles", "DI": "traits", "ANB": "behaviour"}
_OWNERS = {"women": "women's", "men": "men's", "trans": "trans people's", "both": "women's and men's"}


def explain(span: Span) -> str:
    """Such as: a stereotype about women's roles; from the word list: "spokesman", try "spokesperson"."""
    reasons = [] if span.source == "terms" else [_stereotype(span)]
    if span.terms:
        reasons.append("from the word list: " + "; ".join(map(_advice, dict.fromkeys(span.terms))))
    return "; ".join(reasons)


def _stereotype(span: Span) -> str:
    *others, last = [_ASPECTS.get(label, label) for label in span.labels] or ["nature"]
    aspects = f"{', '.join(others)} and {last}" if others else last
    if span.target is None:
        return f"a gender stereotype about {aspects}"
    return f"a stereotype about {_OWNERS.get(span.target, f'{span.target}:')} {aspects}"


def _advice(term: Term) -> str:
    return f'"{term.text}", try "{term.neutral}"' if term.neutral else f'"{term.text}"'
