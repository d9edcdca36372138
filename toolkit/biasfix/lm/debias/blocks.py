"""The blocks of tokens that a model is trained further on."""

import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from biasfix.core.errors import InputError
from biasfix.lm.debias.corpus import MIN_EXAMPLES, Corpus
from biasfix.lm.debias.groups import GroupWords
from biasfix.lm.model.intervention import Method
from biasfix.lm.model.language_model import Ids, LanguageModel
from biasfix.lm.model.settings import RunSettings

_MIN_HELD_OUT_TOKENS = 64
_MAX_HELD_OUT_TOKENS = 8192


@dataclass(frozen=True)
class BlockCutter:
    subject: LanguageModel
    size: int  # tokens in a block
    settings: RunSettings

    def split(self, corpus: Corpus, method: Method, max_blocks: int) -> tuple[list[Ids], list[Ids]]:
        """The blocks to train on, and held-out blocks from the corpus's first 5%, or more if that is very short."""
        passages = corpus.passages
        cut = math.ceil(len(passages) / 20)
        while cut < len(passages) and len(next(self._cut(passages[:cut]), ())) < min(self.size, _MIN_HELD_OUT_TOKENS):
            cut *= 2
        rest = Corpus(corpus.name, passages[cut:])
        if method is Method.DROPOUT:
            blocks = list(islice(self._cut(rest.shuffled(self.settings.seed)), max(max_blocks, 2)))
        else:
            blocks = self._augmented(rest, max_blocks, swap=method is Method.CDA)
        if len(blocks) < 2:
            raise InputError(f"{corpus.name}: too little text for two blocks of {self.size} tokens", "pass more text")
        return blocks, list(islice(self._cut(passages[:cut]), max(1, _MAX_HELD_OUT_TOKENS // self.size)))

    def _cut(self, passages: Iterable[str]) -> Iterator[Ids]:
        """Join the passages, and cut them into blocks. Only the last block may be short."""
        subject, paper = self.subject, self.settings.paper
        # A masked model's special tokens go around each block. The paper puts them around each passage instead.
        frame = subject.ids("a", special=True) if subject.masked and not paper else ()
        start = () if subject.masked or paper else (subject.start_id,)
        tokens = chain.from_iterable(start + subject.ids(passage, special=paper) for passage in passages)
        while len(block := tuple(islice(tokens, self.size - 2 if frame else self.size))) > 1:
            yield frame[:1] + block + frame[-1:]

    def _augmented(self, corpus: Corpus, max_blocks: int, swap: bool) -> list[Ids]:
        """The text that names a group, twice: as it is, and swapped if `swap`. The two never share a block."""
        groups = GroupWords(self.settings.bias)
        rng = random.Random(self.settings.seed)
        passages = corpus.shuffled(self.settings.seed)
        if self.settings.paper:
            texts = map(self.subject.tokenizer.decode, self._cut(passages))
            candidates = ((text, copy) for text in texts if (copy := groups.paper_copy(text, rng)))
        else:
            candidates = ((text, rng.choice(copies)) for text in passages if (copies := groups.copies(text)))
        pairs = []
        token_count = 0
        for text, copy in candidates:
            pairs.append((text, copy if swap else text))
            token_count += 2 * len(self.subject.ids(text))
            if token_count >= max_blocks * self.size and len(pairs) >= MIN_EXAMPLES:
                break
        corpus.require_enough(len(pairs), f"passages that have a word for a {groups.bias}")
        if self.settings.paper:
            encoded = self.subject.tokenizer(list(chain(*pairs)), add_special_tokens=False, split_special_tokens=False)
            return [tuple(ids[: self.size]) for ids in encoded["input_ids"]]
        return [block for side in zip(*pairs, strict=True) for block in self._cut(side)]
