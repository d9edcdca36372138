"""Exact edits of listed terms. They come first, and the rewriter gets only what they leave biased."""

from dataclasses import replace

from biasfix.moderation.detect.analysis import Sentence
from biasfix.moderation.policy import Rules
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.terms.finder import listed_titles, neutralize


def exact_rewrite(sentence: Sentence, rules: Rules) -> tuple[str, str | None]:
    """The sentence with its terms' neutral forms, and the reason if a term is left."""
    text = neutralize(sentence.text, sentence.terms)
    if place_edits(sentence, text) is None:
        return sentence.text, "a neutral form would disturb the markup"
    if rules.loses_a_term(sentence.text, text):
        return sentence.text, "the policy keeps the term"
    left = ", ".join(f'"{term.text}"' for term in sentence.terms if not term.edits)
    return text, f"the word list has no neutral form that fits {left}" if left else None


def for_rewriter(sentence: Sentence, rules: Rules) -> Sentence | None:
    """What the rewriter is to work on, if anything. It never guesses at a term that the exact edits left."""
    if not sentence.terms:
        return sentence
    text, problem = exact_rewrite(sentence, rules)
    if problem or (sentence.vote and sentence.vote.source == "terms"):
        return None
    return replace(sentence, text=text, context=None)


def mishandles_terms(old: Sentence, new: str, rules: Rules) -> bool:
    """Whether a draft loses a kept term or a neutral form, changes a job for another, or brings in a term."""
    required = [{term.neutral} for term in old.terms if term.neutral] + listed_titles(old.text)
    if rules.loses_a_term(old.text, new):
        return True
    # A plural may turn singular, as in "Anyone can be a firefighter".
    if not all(any(form.lower().removesuffix("s") in new.lower() for form in forms) for forms in required):
        return True
    before, after = ([m for m in rules.terms.find(text) if m.certain and not m.silenced] for text in (old.text, new))
    return len(after) > len(before)
