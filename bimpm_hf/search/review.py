"""The pairs that are most worth labelling, as a table that `train` reads once it is filled in."""

from collections import Counter
from itertools import zip_longest
from typing import Any

import numpy as np

from .clustering import Links
from .corpus import Corpus

PAIRS = 200
BAND = 10  # they are drawn from so many times as many, the nearest to the threshold
MOST_USES = 3  # of a text, if there are too few texts for one use each


def review_table(
    links: Links, threshold: float, first: Corpus, second: Corpus
) -> tuple[list[str], list[list[Any]]]:
    """`links` number the distinct texts of `first` and `second`. Records are written field by field."""
    chosen = worth_labelling(links, threshold, first, second)
    as_records = len(first.columns) > 1 and len(second.columns) > 1

    def cells(corpus: Corpus, text: int) -> list[Any]:
        row = corpus.rows[corpus.rows_of(text)[0]]
        return (
            [row[corpus.names.index(name)] for name in corpus.columns]
            if as_records
            else [corpus.distinct[text]]
        )

    fields = [
        f"{side}_{name}" for side, corpus in (("left", first), ("right", second)) for name in corpus.columns
    ]
    rows = [
        [
            *cells(first, links.first[at]),
            *cells(second, links.second[at]),
            round(float(links.scores[at]), 4),
            None,
        ]
        for at in chosen
    ]
    return [*(fields if as_records else ["text", "text_pair"]), "score", "label"], rows


def worth_labelling(links: Links, threshold: float, first: Corpus, second: Corpus) -> list[int]:
    """From above and below the threshold by turns, so that any part of the list has both answers."""
    random, sides = np.random.default_rng(0), []
    threshold = threshold if np.isfinite(threshold) or not len(links.scores) else np.median(links.scores)
    nearest = np.argsort(abs(links.scores - threshold), kind="stable")
    for above in (True, False):
        side = nearest[(links.scores[nearest] >= threshold) == above][: 50 * PAIRS]
        random.shuffle(side[: min(BAND * PAIRS // 2, len(side) // 4)])
        sides.append(side.tolist())
    order = [at for turn in zip_longest(*sides) for at in turn if at is not None]

    chosen: dict[frozenset[str], int] = {}
    uses = Counter[str]()
    for allowed in range(1, MOST_USES + 1):
        for at in order:
            texts = frozenset((first.distinct[links.first[at]], second.distinct[links.second[at]]))
            is_new = len(texts) == 2 and texts not in chosen and all(uses[text] < allowed for text in texts)
            if is_new and len(chosen) < PAIRS:
                chosen[texts] = at
                uses.update(texts)
    return list(chosen.values())
