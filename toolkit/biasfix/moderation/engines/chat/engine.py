"""The chat engine: the experts and the critics run here, and the user's own model drafts and gives second opinions."""

import json
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from biasfix.models.chat import Answer, ChatClient, Question
from biasfix.moderation.engines import Draft, Opinion, Query, Request
from biasfix.moderation.engines.chat.settings import ChatSettings
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.manifest import DECLINES
from biasfix.moderation.packs.pack import Pack

_OPINION_TOKENS = 200
_MAX_REASON = 200  # characters


class _Verdict(msgspec.Struct):
    biased: bool
    labels: list[str] = []
    reason: str = ""


class ChatEngine(LocalEngine):
    can_self_debias = False

    def __init__(self, pack: Pack, url: str, settings: ChatSettings, precision: str | None, batch_size: int) -> None:
        """`batch_size` bounds the requests in flight."""
        super().__init__(pack, precision, batch_size)
        self._settings, self._labels = settings, pack.manifest.labels
        self.client = ChatClient(url, settings.model, batch_size)
        self.adviser = settings.model if settings.second_opinion else None

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        return list(map(_draft, self.client.ask(list(map(self.question, requests)))))

    def question(self, request: Request) -> Question:
        kinds = [self._labels[label].description for label in request.labels]
        user = _message(request.before, request.sentence, request.after, kinds=kinds)
        limit = 32 + len(request.sentence.encode())
        return Question(self._settings.rewrite_prompt, user, limit, request.temperature, request.seed)

    def advise(self, queries: Sequence[Query]) -> list[Opinion]:
        labels = "\n".join(f"{code}: {label.description}" for code, label in self._labels.items())
        system = self._settings.opinion_prompt.replace("{labels}", labels)
        questions = [Question(system, _message(q.before, q.sentence, q.after), _OPINION_TOKENS) for q in queries]
        return list(map(self._opinion, self.client.ask(questions)))

    def _opinion(self, answer: Answer) -> Opinion:
        with suppress(msgspec.DecodeError):  # many models put a code fence around JSON
            verdict = msgspec.json.decode(
                answer.text[answer.text.find("{") : answer.text.rfind("}") + 1], type=_Verdict
            )
            labels = [label for label in self._labels if label in verdict.labels]
            return Opinion(verdict.biased, labels, " ".join(verdict.reason.split())[:_MAX_REASON])
        return Opinion(None, [], answer.failure or "not the JSON that was asked for")


def _message(before: str, sentence: str, after: str, **more: list[str]) -> str:
    """In JSON, a text cannot end its own quotation and pose as an instruction."""
    return json.dumps({"before": before, "sentence": sentence, "after": after, **more}, ensure_ascii=False)


def _draft(answer: Answer) -> Draft:
    bare = answer.text.strip(".。*` ").upper()
    return Draft(bare if bare in DECLINES.values() else answer.text, answer.finished, 0.0, failure=answer.failure)
