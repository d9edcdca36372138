"""The blocks of tokens that a model is trained further on."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from biasfix.lm.debias.corpus import Corpus
from biasfix.lm.debias.examples import FEWEST
from biasfix.lm.debias.groups import Groups
from biasfix.lm.model.language_model import Ids, LanguageModel


class Blocks:
    def __init__(self, subject: LanguageModel, size: int, paper: bool) -> None:
        self._subject, self._size, self._paper = subject, size, paper

    def plain(self, passages: Iterable[str]) -> Iterator[Ids]:
        """The passages run on, and only the last block may be short."""
        subject, framed = self._subject, self._subject.masked and not self._paper
        # In the paper, a masked model's special tokens stand around each passage, wherever that falls in a block.
        start = () if subject.masked or self._paper else (subject.start_id,)
        stream = chain.from_iterable(start + subject.ids(passage, special=self._paper) for passage in passages)
        first, *_, last = subject.ids("a", special=True) if framed else (0, 0)
        while len(block := tuple(islice(stream, self._size - 2 * framed))) > 1:
            yield (first, *block, last) if framed else block

    def augmented(self, corpus: Corpus, groups: Groups, seed: int, most: int, swapped: bool) -> list[Ids]:
        """Only text that names a group, as it is and then `swapped` or again. The two never share a block."""
        rng, passages = random.Random(seed), corpus.shuffled(seed)
        if self._paper:
            tokenizer = self._subject.tokenizer
            texts = (tokenizer.decode(block) for block in self.plain(passages))
            every = ((text, copy) for text in texts if (copy := groups.paper_copy(text, rng)))
        else:
            every = ((text, rng.choice(copies)) for text in passages if (copies := groups.copies(text)))
        pairs, tokens = list[tuple[str, str]](), 0
        for pair in every:
            pairs.append((pair[0], pair[swapped]))
            tokens += 2 * len(self._subject.ids(pair[0]))
            if tokens >= most * self._size and len(pairs) >= FEWEST:
                break
        if len(pairs) < FEWEST:
            raise corpus.too_few(f"{len(pairs)} passages that have a word for a {groups.bias}", FEWEST)
        if self._paper:
            encoded = tokenizer(list(chain(*pairs)), add_special_tokens=False, split_special_tokens=False)
            return [tuple(ids[: self._size]) for ids in encoded["input_ids"]]
        return [block for side in zip(*pairs, strict=True) for block in self.plain(side)]
