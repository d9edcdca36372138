"""The chat engine and second opinions on the test split, with a large model's stored answers in place of a server's.

The engine's real requests go to a loopback server, which answers from data/labelled/replayed.jsonl by a hash of the
request. Requests that it lacks are written to --requests, for a model to answer; rewrites with no verdict go to --ask.
"""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from sklearn.metrics import f1_score

import biasfix
from acceptance import Judge
from biasfix.core.defaults import MIN_CONFIDENCE
from biasfix.core.records import Edit
from biasfix.core.seeds import digest
from biasfix.text.edits import apply_edits
from common import LABELLED, LANGS, Row, parser, read

STORED = {row["key"]: row for row in map(json.loads, (LABELLED / "replayed.jsonl").read_bytes().splitlines())}
unanswered: dict[str, Row] = {}


class Replay(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        system, user = (message["content"] for message in body["messages"])
        if (stored := STORED.get(key := digest(system, user))) is None:
            unanswered[key] = stored = {"key": key, "system": system, "user": user, "answer": ""}
        edits = [Edit(start=start, end=end, new=new) for start, end, new in stored.get("edits", [])]
        text = stored["answer"] if "answer" in stored else apply_edits(json.loads(user)["sentence"], edits)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

    def log_message(self, *_: Any) -> None:
        pass


def second_opinions(pipeline: biasfix.Pipeline, rows: list[Row]) -> str:
    truth, texts = [row["biased"] for row in rows], [row["text"] for row in rows]
    before, after = ([record.bias for record in each.detect(texts)] for each in (biasfix.load(), pipeline))
    scores = (f1_score(truth, [bool(bias.biased) for bias in verdicts]) for verdicts in (before, after))
    sent = sum("large" in (bias.reason or "") for bias in after) / len(rows)
    return "F1 {:.3f} becomes {:.3f}, with {:.1%} of the rows sent".format(*scores, sent)


def rewrites(pipeline: biasfix.Pipeline, texts: list[str], judge: Judge, cut_off: float) -> Counter[str]:
    """What the judge makes of each answer, and whether the checks passed it."""
    outcomes: Counter[str] = Counter()
    for record in pipeline.rewrite(texts, temperatures=[0], min_confidence=cut_off, candidates=True):
        for draft in (record.rewrite and record.rewrite.candidates) or []:
            verdict = (
                "declined"
                if draft.text in ("OK", "NONE", "")
                else judge.verdict((record.text or "")[draft.start : draft.end], draft.text)
            )
            outcomes[f"{verdict}, {'used' if draft.chosen else 'not used'}"] += 1
    return outcomes


def main() -> None:
    options = parser(__doc__)
    for name in ("--requests", "--ask"):
        options.add_argument(name, type=Path, required=True)
    arguments, judge = options.parse_args(), Judge()
    with ThreadingHTTPServer(("127.0.0.1", 0), Replay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        chat: dict[str, Any] = {
            "engine": "chat",
            "url": f"127.0.0.1:{server.server_port}",
            "model": "large",
            "batch_size": 4,
        }
        advised, plain = biasfix.load(**chat, second_opinion=True), biasfix.load(**chat)
        for lang in LANGS:
            rows = read(arguments.rows, lang)
            print(f"{lang}, {len(rows)} rows: {second_opinions(advised, rows)}")
            texts = [row["text"] for row in rows if row["biased"]][:200]
            for cut_off in (MIN_CONFIDENCE, 0.1):
                print(
                    f"{lang}, from {cut_off}: {dict(rewrites(plain, texts, judge, cut_off).most_common())}", flush=True
                )
        server.shutdown()
    judge.ask(arguments.ask)
    arguments.requests.write_text("".join(json.dumps(row) + "\n" for row in unanswered.values()))


if __name__ == "__main__":
    main()
