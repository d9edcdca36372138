"""An engine whose answers are scripted, for paths that no real model takes on demand."""

import numpy as np

from biasfix.moderation.engines import Draft, Reading
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.manifest import JUDGEMENTS
from biasfix.moderation.packs.pack import Pack
from support.tiny_pack import TINY_PACK


class ScriptedEngine(LocalEngine):
    """Experts that flag any sentence with one of `words`, a rewriter that always answers `answer`, and a critic that
    is sure of `judgement`."""

    def __init__(self, words, answer, judgement="accepted"):
        super().__init__(Pack.open(TINY_PACK), None, 8)
        self.words, self.answer, self.judgement, self.asked = words, answer, judgement, []

    def read(self, lang, queries):
        flags = [any(word in query.sentence for word in self.words) for query in queries]
        return [Reading(np.full((6, 4), 0.9 if flag else 0.1)) for flag in flags]

    def draft(self, requests):
        self.asked += [request.sentence for request in requests]
        return [Draft(text=self.answer, finished=True, surprise=0.0) for _ in requests]

    def criticize(self, lang, pairs):
        return [[9.0 * (name == self.judgement) for name in JUDGEMENTS] for _ in pairs]
