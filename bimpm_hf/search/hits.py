"""From a query's first look at a collection to its hits."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .corpus import Corpus
from .pooling import Pooling
from .spelling import Similar

CANDIDATES = 20  # texts that the model scores for a query, or twice the hits asked for

Hit = dict[str, Any]


class Scored(NamedTuple):
    """A query's candidates among the collection's distinct texts, best first."""

    texts: np.ndarray
    scores: np.ndarray  # the model's
    likeness: np.ndarray  # retrieval's


def nearest(similar: Similar, count: int, total: int) -> Similar:
    """The `count` likest of `total` texts, in order. If too few are like the query at all, any others."""
    texts, likeness = similar
    best = np.argpartition(likeness, -count)[-count:] if len(texts) > count else np.arange(len(texts))
    best = best[np.lexsort((texts[best], -likeness[best]))]
    texts, likeness = texts[best], likeness[best]
    if len(texts) < (count := min(count, total)):
        texts = np.concatenate([texts, np.setdiff1d(np.arange(count), texts)])[:count]
        likeness = np.pad(likeness, (0, count - len(likeness)))
    return texts, likeness


def candidates(similar: Similar, top_k: int, corpus: Corpus) -> Similar:
    """With groups, the likest texts may all be of one, so each further group that is needed adds its best."""
    total = len(corpus.distinct)
    texts, likeness = nearest(similar, max(CANDIDATES, 2 * top_k), total)
    if corpus.groups is None:
        return texts, likeness
    seen = {corpus.answer_of(row) for text in texts for row in corpus.rows_of(text)}
    looked_at = len(texts)
    while len(seen) < min(top_k, corpus.answers) and looked_at < total:
        for text, like in zip(*nearest(similar, looked_at := 8 * looked_at, total), strict=True):
            if answers := set(map(corpus.answer_of, corpus.rows_of(text))) - seen:
                texts, likeness = np.append(texts, text), np.append(likeness, like)
                if len(seen := seen | answers) >= top_k:
                    break
    return texts, likeness


def row_hits(scored: Scored, corpus: Corpus, top_k: int, threshold: float) -> list[Hit]:
    passed = passing(scored, threshold)
    rows = (hit(corpus, int(row), score) for text, score in passed for row in corpus.rows_of(text))
    return list(islice(rows, top_k))


def group_hits(query: str, scored: Scored, corpus: Corpus, pooling: Pooling) -> list[Hit]:
    """Each group's best row, with the group's score; best first."""
    evidence = pooling.evidence(scored.scores, scored.likeness)
    members: dict[Any, tuple[int, list[float]]] = {}
    repeats: set[Any] = set()  # the groups that hold the query itself
    for at in np.argsort(-evidence, kind="stable").tolist():
        text = scored.texts[at]
        answers = {corpus.answer_of(row): row for row in corpus.rows_of(text)[::-1].tolist()}
        for answer, row in answers.items():
            members.setdefault(answer, (row, []))[1].append(evidence[at])
        if corpus.distinct[text].casefold() == query.casefold():
            repeats.update(answers)
    pooled = pooling.scores([values for _, values in members.values()], scored.scores)
    scores = dict(zip(members, pooled, strict=True))
    scores |= dict.fromkeys(repeats, max(scores.values()))
    order = sorted(scores, key=lambda answer: (-scores[answer], answer not in repeats, members[answer][0]))
    return [hit(corpus, members[answer][0], scores[answer]) for answer in order]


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
    pairs: Iterable[tuple[int, float]] = zip(scored.texts.tolist(), scored.scores.tolist(), strict=True)
    return (pair for pair in pairs if pair[1] >= threshold)


def hit(corpus: Corpus, row: int, score: float) -> Hit:
    return {"corpus_id": row, "score": score} | (
        {} if corpus.groups is None else {"group": corpus.groups[row]}
    )
