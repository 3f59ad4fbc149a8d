"""A search with known answers, retrieved once, so that any model's scores for it can be judged."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..pairs.matches import Matches
from ..pairs.pairs import Pairs
from ..task import Task
from . import hits
from .corpus import Corpus
from .hits import Scored
from .pooling import Pooling
from .spelling import Similar

TOP_GROUPS, TOP_ROWS = 5, 10  # the hits asked for


@dataclass(frozen=True)
class Outcome:
    """What an index gives for one query, with no threshold."""

    query: str
    answers: list[str]  # the right ones; none if there is no match
    found: list[str]  # best first
    score: float  # of the first hit
    row_score: float  # what that would be in an index without groups


@dataclass(frozen=True)
class Lookup:
    query: str
    answers: list[str]
    candidates: Similar
    pairs: list[int]  # each candidate's number among the trial's pairs


class Trial:
    """
    Args:
        similar: A retriever's first look at `matches.texts`, for each of `matches.queries`.
        twice: Whether to ask each query again with its answers taken out, to stand for one with no match.

    Attributes:
        queries, texts: The numbers of the pairs that need a score.
        likeness: Retrieval's, for each of those.
    """

    def __init__(self, matches: Matches, similar: Iterable[Similar], twice: bool) -> None:
        self.matches, self.corpus = matches, Corpus(texts=matches.collection, groups=matches.groups)
        self.top_k = TOP_ROWS if matches.groups is None else TOP_GROUPS
        self.lookups: list[Lookup] = []
        numbers: dict[tuple[int, int], int] = {}
        for place, (query, look) in enumerate(zip(matches.queries, similar, strict=True)):
            right, own = matches.right_texts(query), matches.own_text(query)
            cases = [(matches.answers[query] if right else [], own), ([], own + right)]
            for answers, hidden in cases[: 2 if twice and right else 1]:
                # Too few candidates are made up with any others, which may be hidden ones.
                candidates = _except(hits.candidates(_except(look, hidden), self.top_k, self.corpus), hidden)
                if texts := candidates[0].tolist():
                    pairs = [numbers.setdefault((place, text), len(numbers)) for text in texts]
                    self.lookups.append(Lookup(query, answers, candidates, pairs))
        self.queries, self.texts = np.array(list(numbers), dtype=np.int64).reshape(-1, 2).T
        self.likeness = np.zeros(len(numbers))
        for lookup in self.lookups:
            self.likeness[lookup.pairs] = lookup.candidates[1]

    def pairs(self, task: Task) -> Pairs:
        matches = self.matches
        right = [set(matches.right_texts(query)) for query in matches.queries]
        labels = [text in right[query] for query, text in zip(self.queries, self.texts, strict=True)]
        texts = [matches.queries[query] for query in self.queries]
        return Pairs(texts, [matches.texts[text] for text in self.texts], task, np.array(labels, np.int64))

    def outcomes(self, scores: np.ndarray, pooling: Pooling) -> Iterator[Outcome]:
        """Given the model's score for each pair."""
        for lookup in self.lookups:
            order = np.argsort(-scores[lookup.pairs], kind="stable")
            texts, likeness = lookup.candidates
            scored = Scored(texts[order], scores[lookup.pairs][order], likeness[order])
            best = float(scored.scores[0])
            if self.matches.groups is None:
                found = [self.matches.texts[text] for text in scored.texts[: self.top_k]]
                yield Outcome(lookup.query, lookup.answers, found, best, best)
            else:
                groups = hits.group_hits(lookup.query, scored, self.corpus, pooling)[: self.top_k]
                found = [hit["group"] for hit in groups]
                yield Outcome(lookup.query, lookup.answers, found, groups[0]["score"], best)


def _except(similar: Similar, hidden: list[int]) -> Similar:
    kept = ~np.isin(similar[0], hidden)
    return similar[0][kept], similar[1][kept]
