"""An instruction model's tokens. Only a template may hold control tokens; in a user's text they stay text."""

import regex
from tokenizers import AddedToken

from biasfix.models import hub
from biasfix.models.hub import Base

_TAG = regex.compile(r"<.+>|\[.+\]")


class ChatTokenizer:
    def __init__(self, base: Base) -> None:
        self.tokenizer = hub.tokenizer(base)
        # Some control tokens, such as <tool_call>, are not marked as special.
        added = self.tokenizer.get_added_tokens_decoder().values()
        tags = [token.content for token in added if not token.special and _TAG.fullmatch(token.content)]
        self.tokenizer.add_special_tokens([AddedToken(tag, special=True) for tag in tags])

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def template(self, text: str) -> list[int]:
        self.tokenizer.encode_special_tokens = False
        try:
            return self.encode(text)
        finally:
            self.tokenizer.encode_special_tokens = True

    def prefixed(self, text: str, ids: list[int]) -> list[int]:
        """`text` before `ids`, but after the token that opens every sequence, if the model has one."""
        start = int(ids[:1] == self.tokenizer.encode("").ids[:1])
        return ids[:start] + self.encode(text) + ids[start:]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False)
