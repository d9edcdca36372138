"""Requests to a vLLM server: concurrent, bounded, in order, and retried where that can help."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec
import tenacity
import urllib3

from biasfix.core.arguments import require_choice
from biasfix.core.defaults import URL
from biasfix.core.errors import ServerError, UsageError, first_line
from biasfix.models.address import KEY_VARIABLES, api_key, checked_url
from biasfix.models.concurrency import concurrently

API_KEY = KEY_VARIABLES["vllm"]

_TRIES = 6  # with pauses that double from half a second
_GET_TRIES = 3
_TIMEOUT = urllib3.Timeout(connect=10, read=600)
_FILLER = -9999  # vLLM's log probability for a top-k request that was batched with one for chosen tokens

T = TypeVar("T")


class RequestRefused(ServerError):
    """The server will not take a request, so it is not sent again."""


class TransientError(Exception):
    """A failure that may not happen again."""


class _Logprobs(msgspec.Struct):
    tokens: list[str]
    token_logprobs: list[float]
    top_logprobs: list[dict[str, float]]


class _Choice(msgspec.Struct):
    index: int
    logprobs: _Logprobs


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class Reply(msgspec.Struct):
    tokens: list[int]
    scores: list[float]  # their log probabilities
    first: dict[int, float]  # the log probabilities asked for, at the first step


def server_url(engine: str, url: str | None) -> str | None:
    """The server's address, or None for the local engine."""
    require_choice("--engine", engine, ("local", "vllm"))
    if engine == "vllm":
        return URL if url is None else url
    if url is not None:
        raise UsageError("--url: the local engine uses no server", "add --engine vllm")
    return None


class Client:
    def __init__(self, url: str, concurrency: int) -> None:
        self.url, key = checked_url(url, "vllm").removesuffix("/v1"), api_key("vllm")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        self._pool = urllib3.PoolManager(maxsize=concurrency, headers=headers, timeout=_TIMEOUT, retries=False)
        self._concurrency = concurrency

    def get(self, path: str, parse: Callable[[bytes], T]) -> T:
        return self._with_retries(lambda: parse(self._send("GET", path, None)), _GET_TRIES, threading.Event())

    def complete(self, requests: Sequence[dict[str, Any]]) -> list[list[Reply]]:
        """For each request, a reply to each of its prompts. Nothing is in flight once this returns.

        vLLM corrupts a top-k request that shares a batch with one for chosen tokens, so a call holds one kind only.
        """
        assert len({"logprob_token_ids" in request for request in requests}) <= 1

        def send(request: dict[str, Any], stop: threading.Event) -> list[Reply]:
            return self._with_retries(partial(self._complete, request), _TRIES, stop)

        return concurrently(send, requests, self._concurrency)

    def _complete(self, request: dict[str, Any]) -> list[Reply]:
        # Every setting is sent, since the server would otherwise use the model's own defaults.
        defaults = {"logprobs": 1, "temperature": 0, "top_p": 1, "repetition_penalty": 1, "ignore_eos": True}
        body = msgspec.json.encode(defaults | request | {"return_tokens_as_token_ids": True})
        choices = msgspec.json.decode(self._send("POST", "/v1/completions", body), type=_Completion).choices
        replies = [_reply(choice.logprobs) for choice in sorted(choices, key=lambda choice: choice.index)]
        if len(replies) != len(request["prompt"]):
            raise TransientError("it left prompts unanswered")
        for reply in replies:
            if not all(math.isfinite(score) and score > _FILLER for score in [*reply.scores, *reply.first.values()]):
                raise TransientError(f"it gave {_FILLER} as a score, as vLLM does when kinds of request are mixed")
            if "logprob_token_ids" not in request and len(reply.first) < request.get("logprobs", 1):
                raise TransientError("it gave too few probabilities, as vLLM does when kinds of request are mixed")
            if not reply.first.keys() >= set(request.get("logprob_token_ids", ())):
                raise RequestRefused(f"{self.url}: the server ignores logprob_token_ids", "use vLLM 0.32 or later")
        return replies

    def _send(self, method: str, path: str, body: bytes | None) -> bytes:
        response = self._pool.request(method, self.url + path, body=body, redirect=False)
        if response.status == 200:
            return response.data
        if response.status in (401, 403):
            raise RequestRefused(f"{self.url}: the API key is refused (status {response.status})", f"set {API_KEY}")
        problem = f"status {response.status}: {_message(response.data)}"
        if response.status >= 500 or response.status in (408, 429):
            raise TransientError(problem)
        raise RequestRefused(f"{self.url}{path}: {problem}", "check --url, and start the server with `biasfix serve`")

    def _with_retries(self, attempt: Callable[[], T], tries: int, stop: threading.Event) -> T:
        transient = TransientError, urllib3.exceptions.HTTPError, msgspec.DecodeError, UnicodeDecodeError
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(transient),
            wait=tenacity.wait_exponential(0.5) + tenacity.wait_random(0, 0.25),
            stop=lambda state: state.attempt_number >= tries or stop.is_set() or _timed_out_twice(state),
            sleep=tenacity.sleep_using_event(stop),
            reraise=True,
        )
        try:
            return retrying(attempt)
        except transient as error:
            cause = getattr(error.__cause__, "strerror", None) or first_line(error)
            message = f"{self.url}: no usable answer after {retrying.statistics['attempt_number']} tries ({cause})"
            raise ServerError(message, "check the server, or start one with `biasfix serve`") from error


def _timed_out_twice(state: tenacity.RetryCallState) -> bool:
    """A server that hangs gets two tries, since each takes the whole timeout."""
    error = state.outcome and state.outcome.exception()
    return state.attempt_number > 1 and isinstance(error, urllib3.exceptions.ReadTimeoutError)


def _reply(logprobs: _Logprobs) -> Reply:
    try:
        first = {_token(name): score for name, score in logprobs.top_logprobs[0].items()}
        return Reply(list(map(_token, logprobs.tokens)), logprobs.token_logprobs, first)
    except (ValueError, IndexError) as error:
        raise TransientError("its answer has no token ids") from error


def _token(name: str) -> int:
    return int(name.removeprefix("token_id:"))


def _message(content: bytes) -> str:
    try:
        text = str(msgspec.json.decode(content)["error"]["message"])
    except (ValueError, KeyError, TypeError, msgspec.DecodeError):
        text = content.decode(errors="replace")
    return " ".join(text.split())[:200]
