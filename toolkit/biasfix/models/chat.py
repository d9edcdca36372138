"""Asking any OpenAI-compatible chat server. A fault of one answer fails that answer; a fault of the server raises."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai
import regex

from biasfix.core.errors import ServerError, first_line
from biasfix.models.address import KEY_VARIABLES, api_key, checked_url, is_loopback
from biasfix.models.concurrency import concurrently
from biasfix.text.surrogates import replace_surrogates

_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_RETRIES = 5  # the client library doubles its pauses from half a second, or waits as Retry-After says
_TIMEOUT = openai.Timeout(300, connect=10)
_MAX_BYTES_PER_TOKEN = 8  # no tokenizer does better on prose, so a lower count means that the prompt was cut
_REASONING_TOKENS = 4000  # for a model whose reasoning cannot be turned off
_FILTERED = regex.compile(r"content.?filter|content.?(?:management.)?policy|exists risk|data_inspection", regex.I)
_TOO_LONG = regex.compile(r"context.?(?:length|size|window)|too long", regex.I)
_REASONING = regex.compile(r"</?(?:think|thinking|reasoning)>|<\|channel\|>", regex.I)


class Question(NamedTuple):
    system: str
    user: str
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0


class Answer(NamedTuple):
    text: str = ""
    finished: bool = True
    failure: str | None = None  # "refused", "empty", "reasoning" or "prompt-cut"


class ChatClient:
    def __init__(self, url: str, model: str, concurrency: int) -> None:
        self._url, self._key = checked_url(url, "chat"), api_key("chat")
        self._model, self._concurrency = model, concurrency
        self._refused: frozenset[str] = frozenset()  # the optional settings that this server does not take
        address = urlsplit(self._url)
        # The library reads the user's OpenAI account and proxy from the environment, and would use them for any server.
        hooks = {"request": [self._own_headers_only]}
        self._client = openai.OpenAI(
            base_url=self._url if address.path else f"{self._url}/v1",
            api_key="unused",
            http_client=openai.DefaultHttpxClient(
                trust_env=not is_loopback(address.hostname or ""), follow_redirects=False, event_hooks=hooks
            ),
            max_retries=_RETRIES,
            timeout=_TIMEOUT,
        )

    def _own_headers_only(self, request: Any) -> None:
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def ask(self, questions: Sequence[Question]) -> list[Answer]:
        return concurrently(lambda question, _: self._ask(question), questions, self._concurrency)

    def body(self, question: Question) -> dict[str, Any]:
        """Ollama ignores `max_completion_tokens` in silence, so that name is sent only once the other is refused."""
        limit = question.max_tokens + _REASONING_TOKENS * ({"reasoning_effort", "max_tokens"} <= self._refused)
        settings = {
            "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens": limit,
            "temperature": question.temperature,
            "top_p": 1,
            "seed": question.seed % 2**31,
            "reasoning_effort": "none",
            "chat_template_kwargs": {"enable_thinking": False, "thinking": False},
        }
        messages = [{"role": "system", "content": question.system}, {"role": "user", "content": question.user}]
        return {"model": self._model, "messages": messages} | {
            name: value for name, value in settings.items() if name not in self._refused
        }

    def _ask(self, question: Question) -> Answer:
        while True:
            body = self.body(question)
            try:
                return _answer(self._client.post("/chat/completions", body=body, cast_to=object), question)
            except openai.APIStatusError as error:
                if answer := self._after_refusal(error, body):
                    return answer
            except openai.OpenAIError as error:
                raise self._failed(first_line(error.__cause__ or error)) from None
            except (LookupError, TypeError, AttributeError, ValueError):
                raise self._failed("its answer is not a chat completion") from None

    def _after_refusal(self, error: openai.APIStatusError, body: dict[str, Any]) -> Answer | None:
        """The failed answer, or None if the request is to be sent again without a setting that the server named."""
        status, said = error.status_code, _complaint(error.body)
        if status in (400, 403, 422) and _FILTERED.search(said):
            return Answer(failure="refused")
        if status == 413 or (status in (400, 422) and _TOO_LONG.search(said)):
            return Answer(failure="prompt-cut")
        if status in (401, 403):
            raise ServerError(
                f"{self._url}: the API key is refused (status {status})", f"set {KEY_VARIABLES['chat']}"
            ) from None
        named = [name for name in body.keys() - {"model", "messages", "max_completion_tokens"} if name in said]
        if status not in (400, 422) or not named:
            raise self._failed(f"status {status}: {said}") from None
        self._refused |= {min(named, key=said.index)}
        return None

    def _failed(self, cause: str) -> ServerError:
        """A server may quote the key, so its own error is never chained."""
        cause = " ".join((cause.replace(self._key, "KEY") if self._key else cause).split())[:200]
        return ServerError(f"{self._url}: no usable answer ({cause})", "check --url, --model and the server")


def _complaint(body: object) -> str:
    """What an error says, without the request, which some servers quote."""
    if isinstance(body, dict):
        return _complaint([body.get(name) for name in ("param", "message", "msg", "loc", "code", "type", "detail")])
    return " ".join(map(_complaint, filter(None, body))) if isinstance(body, list) else str(body)


def _answer(reply: Any, question: Question) -> Answer:
    choice = reply["choices"][0]
    message, ending = choice["message"], choice.get("finish_reason")
    text = replace_surrogates(message.get("content") or "").strip()
    read = (reply.get("usage") or {}).get("prompt_tokens")
    failures = {
        "refused": message.get("refusal") or ending == "content_filter",
        "prompt-cut": read and read * _MAX_BYTES_PER_TOKEN < len((question.system + question.user).encode()),
        "reasoning": _REASONING.search(text) and not _REASONING.search(question.user),
        "empty": not text,
    }
    failure = next((name for name, found in failures.items() if found), None)
    return Answer(failure=failure) if failure else Answer(text, finished=ending != "length")
