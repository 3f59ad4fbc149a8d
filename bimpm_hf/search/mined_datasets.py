"""Mined pairs as a `DatasetDict`, for plain `Trainer`."""

from typing import Any

from datasets import DatasetDict

from ..pairs.datasets import as_dataset
from ..pairs.layouts import read_data
from ..pairs.matches import Matches
from ..tables.options import ReadOptions
from .judge import Judge
from .mining import Miner, by_spelling


def mine_pairs(source: Any, model: Any = None, *, seed: int = 0, **options: Any) -> DatasetDict:
    """Labelled pairs from each split of groups or matches, in the columns that `load_pairs` gives.

    Args:
        source, options: As for `load_pairs`.
        model: Anything that `Index` takes, whose retriever finds the negatives. By default, spelling does.
        seed: Another gives another draw.
    """
    judge = None if model is None else Judge(model, None, None)
    mined = DatasetDict()
    for name, split in read_data(source, ReadOptions(**options)).items():
        matches = Matches.of(split)
        if judge:
            queries, texts = judge.shelves(matches.queries, matches.texts)
            similar = texts.similar(queries)
        else:
            similar = by_spelling(matches.queries, matches.texts)
        mined[name] = as_dataset(Miner(matches, similar).draw(seed))
    return mined
