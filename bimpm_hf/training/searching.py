"""Training for a search: pairs that are mined for each epoch, and the search itself as validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..pairs.matches import Matches
from ..runtime.checkpoints import has_encoder
from ..runtime.scoring import Scorer
from ..runtime.sentences import FIRST, SECOND
from ..runtime.torch_engine import scorer_of
from ..search.mining import Miner, by_spelling
from ..search.shelves import VectorShelf
from ..search.spelling import Similar
from ..search.trial import Trial
from .exam import Exam
from .splits import Splits


def first_splits(train: Matches, validation: Matches, seed: int) -> Splits:
    """Pairs that need no model: enough to build one, and for a teacher to score."""
    miner, other = (Miner(each, by_spelling(each.queries, each.texts)) for each in (train, validation))
    return Splits(miner.draw(seed), other.draw(seed), searches=(train, validation), miner=miner)


def retrieved_splits(splits: Splits, model: Any, tokenizer: Any, seed: int) -> Splits:
    """With the candidates that an index of this model would retrieve."""
    assert splits.searches and splits.train.task
    (train, validation), task = splits.searches, splits.train.task
    on_encoder = has_encoder(model.config)

    def first_looks(matches: Matches) -> Iterator[Similar]:
        if not on_encoder:
            return by_spelling(matches.queries, matches.texts)
        queries, texts = (InTraining(scorer_of(model, tokenizer), side) for side in (FIRST, SECOND))
        queries.add(matches.queries)
        texts.add(matches.texts)
        return texts.similar(queries)

    if on_encoder and splits.miner:
        miner = Miner(train, first_looks(train))
        splits = replace(splits, train=miner.draw(seed), miner=miner)
    trial = Trial(validation, first_looks(validation), twice=True)
    return replace(splits, validation=trial.pairs(task), exam=Exam(trial, task))


class InTraining(VectorShelf):
    """The sentence vectors of a model in memory, whose encoder's states the run keeps already."""

    def __init__(self, scorer: Scorer, side: Sequence[int]) -> None:
        super().__init__()
        self.scorer, self.side = scorer, side

    def embed(self, texts: list[str]) -> np.ndarray:
        engine: Any = self.scorer.engine
        return engine.sentence_vectors(self.scorer.encode(texts, sides=self.side)[0])
