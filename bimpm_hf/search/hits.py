"""From a query's first look at a collection to its hits."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .corpus import Corpus
from .spelling import Similar

CANDIDATES = 20  # texts that the model scores for a query, or twice the hits asked for

Hit = dict[str, Any]
Scored = tuple[np.ndarray, np.ndarray]  # texts of the collection and their scores, best first


def nearest(similar: Similar, count: int, total: int) -> np.ndarray:
    """The `count` likest of `total` texts, in order. If too few are like the query at all, any others."""
    texts, likeness = similar
    if len(texts) > count:
        best = np.argpartition(likeness, -count)[-count:]
        texts, likeness = texts[best], likeness[best]
    texts = texts[np.lexsort((texts, -likeness))]
    if len(texts) < (count := min(count, total)):
        texts = np.concatenate([texts, np.setdiff1d(np.arange(count), texts)])[:count]
    return texts


def candidates(similar: Similar, top_k: int, corpus: Corpus) -> np.ndarray:
    """With groups, the likest texts may all be of one, so each further group that is needed adds its best."""
    total = len(corpus.distinct)
    chosen = nearest(similar, max(CANDIDATES, 2 * top_k), total).tolist()
    if corpus.groups is not None:
        seen = {corpus.answer_of(row) for text in chosen for row in corpus.rows_of(text)}
        looked_at = len(chosen)
        while len(seen) < min(top_k, corpus.answers) and looked_at < total:
            for text in nearest(similar, looked_at := 8 * looked_at, total).tolist():
                if answers := set(map(corpus.answer_of, corpus.rows_of(text))) - seen:
                    chosen.append(text)
                    if len(seen := seen | answers) >= top_k:
                        break
    return np.array(chosen)


def hits_of(scored: Scored, corpus: Corpus, top_k: int, threshold: float) -> list[Hit]:
    hits: dict[Any, Hit] = {}
    for text, score in passing(scored, threshold):
        for row in corpus.rows_of(text):
            if len(hits) == top_k:
                return list(hits.values())
            hits.setdefault(corpus.answer_of(row), hit(corpus, int(row), score))
    return list(hits.values())


def one_to_one(scored: list[Scored], queries: Corpus, corpus: Corpus, threshold: float) -> list[list[Hit]]:
    """The surest link is made first, and no row is used twice. So no link gives way to a worse one."""
    links = [
        (-score, query, text) for query, each in enumerate(scored) for text, score in passing(each, threshold)
    ]
    asking: dict[int, list[int]] = {}  # each text's rows that are still free, the first last
    free: dict[int, list[int]] = {}
    hits: list[list[Hit]] = [[] for _ in queries.texts]
    for negated, query, text in sorted(links):
        for rows, owner, key in ((asking, queries, query), (free, corpus, text)):
            if key not in rows:
                rows[key] = owner.rows_of(key)[::-1].tolist()
        while asking[query] and free[text]:
            hits[asking[query].pop()].append(hit(corpus, free[text].pop(), -negated))
    return hits


def passing(scored: Scored, threshold: float) -> Iterator[tuple[int, float]]:
    pairs: Iterable[tuple[int, float]] = zip(scored[0].tolist(), scored[1].tolist(), strict=True)
    return (pair for pair in pairs if pair[1] >= threshold)


def hit(corpus: Corpus, row: int, score: float) -> Hit:
    return {"corpus_id": row, "score": score} | (
        {} if corpus.groups is None else {"group": corpus.groups[row]}
    )
