"""`detect` on the vllm engine, beside its own requests sent straight to the same server, as many at once.

Each side has its own cache salt, so that neither gains from the prompts that the other has sent.
"""

import json
import os
import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import urllib3

import biasfix
from biasfix.core.defaults import BATCH_SIZE, URL
from biasfix.models.vllm.client import API_KEY, Client, Reply
from biasfix.moderation.engines.vllm.engine import VllmEngine
from biasfix.moderation.packs.pack import Pack
from common import LANGS, parser, single_sentences, timed


class Recording(Client):
    def __init__(self, url: str) -> None:
        super().__init__(url, BATCH_SIZE)
        self.sent: list[dict[str, Any]] = []
        self._salt = secrets.token_hex()

    def complete(self, requests: Sequence[dict[str, Any]]) -> list[list[Reply]]:
        self.sent += requests
        return super().complete([request | {"cache_salt": self._salt} for request in requests])


def straight(url: str, requests: list[dict[str, Any]]) -> None:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get(API_KEY)}"}
    pool = urllib3.PoolManager(maxsize=BATCH_SIZE, headers=headers)
    usual = {"logprobs": 1, "temperature": 0, "return_tokens_as_token_ids": True, "cache_salt": secrets.token_hex()}
    bodies = [json.dumps(usual | request) for request in requests]
    with ThreadPoolExecutor(BATCH_SIZE) as threads:
        statuses = set(threads.map(lambda body: pool.request("POST", f"{url}/v1/completions", body).status, bodies))
    assert statuses == {200}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--url", default=URL)
    options.add_argument("--sentences", type=int, default=32, help="in each language")
    arguments = options.parse_args()
    by_language = [single_sentences(arguments.rows, lang, arguments.sentences) for lang in LANGS]
    texts = [row["text"] for pair in zip(*by_language, strict=False) for row in pair]
    pack = Pack.open("instruct")
    engine = VllmEngine(pack, arguments.url, BATCH_SIZE)
    pipeline = biasfix.Pipeline(pack, engine, None)
    list(pipeline.detect("Warm up the server."))
    engine._client = client = Recording(arguments.url)
    _, ours = timed(list[biasfix.Record], pipeline.detect(texts))
    _, plain = timed(straight, client.url, client.sent)
    print(f"{len(texts)} sentences, {len(client.sent)} requests: the engine has {plain / ours:.0%} of the throughput")


if __name__ == "__main__":
    main()
