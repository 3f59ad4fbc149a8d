"""Training pairs from known matches: for each query some of its answers, and some near misses."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..pairs.matches import Matches, by_first
from ..pairs.pairs import Pairs
from ..runtime.sentences import number
from ..task import Task
from .hits import nearest
from .spelling import Postings, Similar, count_features

POSITIVES, NEGATIVES = 2, 6  # for a query, at each draw
POOL = 30  # they are drawn from so many of the nearest, and a nearer one is likelier
HALF_CHANCE = 3  # the place there whose chance is half the first's
NEAR_COPY = 0.95  # the likeness in spelling from which a text may be a match that nobody listed
LARGEST_FAMILY = 20  # a longer chain of matches says little about its two ends

# A bare no and yes fit the labels of any teacher or starting model. Groups are no ranking task, since their
# texts are all of one kind, and their topics are what there is to learn.
SAME_GROUP, ANSWERS = Task("classes", ("no", "yes")), Task("ranking", ("no", "yes"))


def by_spelling(queries: list[str], texts: list[str]) -> Iterator[Similar]:
    return Postings(count_features(texts)).similar(count_features(queries))


def nearest_except(similar: Similar, left_out: list[int], count: int, total: int) -> np.ndarray:
    texts = nearest(similar, count + len(left_out), total)[0]
    return texts[~np.isin(texts, left_out)][:count]


class Miner:
    """`similar` is a retriever's first look at `matches.texts`, for each of `matches.queries`."""

    def __init__(self, matches: Matches, similar: Iterable[Similar]) -> None:
        self.matches = matches
        self.positives, self.negatives = [], []
        likely = likely_matches(matches)
        for query, (texts, likeness) in zip(matches.queries, similar, strict=True):
            is_right = matches.are_right(query, texts)
            retrieved = nearest((texts[is_right], likeness[is_right]), POOL, total=0)[0].tolist()
            self.positives.append(list(dict.fromkeys(retrieved + matches.right_texts(query, POOL)))[:POOL])
            spared = [*matches.own_text(query), *likely.get(query, ())]
            wrong = texts[~is_right], likeness[~is_right]
            if len(wrong[0]) < POOL + len(spared):  # any others will make up the number
                spared += matches.right_texts(query)
            self.negatives.append(nearest_except(wrong, spared, POOL, len(matches.texts)).tolist())

    def draw(self, seed: Any) -> Pairs:
        """Every draw has the same number of pairs for a query."""
        random, matches = np.random.default_rng(seed), self.matches
        rows = [
            (query, text, label)
            for query, pools in enumerate(zip(self.positives, self.negatives, strict=True))
            for pool, count, label in zip(pools, (POSITIVES, NEGATIVES), (1, 0), strict=True)
            for text in drawn(pool, count, random)
        ]
        queries, texts, labels = np.array(rows, dtype=np.int64).reshape(-1, 3).T
        return Pairs(
            [matches.queries[query] for query in queries],
            [matches.texts[text] for text in texts],
            ANSWERS if matches.groups is None else SAME_GROUP,
            labels,
            queries,
            fields=matches.fields,
            origin=matches.origin,
        )


def drawn(pool: list[int], count: int, random: np.random.Generator) -> list[int]:
    """Without repeats, and with chances that fall with the place in the pool."""
    keys = random.exponential(size=len(pool)) * (np.arange(len(pool)) + HALF_CHANCE)
    return [pool[place] for place in keys.argsort()[:count]]


def likely_matches(matches: Matches) -> dict[str, list[int]]:
    """For each query, the texts that a few matches link it to, and near copies of its answers.

    Groups need none of this: they say of every text whether it is right.
    """
    if matches.groups is not None:
        return {}
    links = [(query, answer) for query, answers in matches.answers.items() for answer in answers]
    answers = list(dict.fromkeys(answer for _, answer in links))
    copies = {
        answer: [matches.texts[text] for text in texts[likeness >= NEAR_COPY]]
        for answer, (texts, likeness) in zip(answers, by_spelling(answers, matches.texts), strict=True)
    }
    sure = [(query, copy) for query, answer in links for copy in copies[answer]]
    sure += [(answer, query) for query, answer in links if query in matches.numbers]
    links += [(answer, copy) for answer in answers for copy in copies[answer]]
    linked, ends = number(text for link in links for text in link)
    graph = sparse.coo_array((np.ones(len(links)), (ends[::2], ends[1::2])), (len(linked), len(linked)))
    family_of = dict(zip(linked, connected_components(graph, directed=False)[1].tolist(), strict=True))
    families: dict[int, list[int]] = {family: [] for family in family_of.values()}
    for text in linked:
        if text in matches.numbers:
            families[family_of[text]].append(matches.numbers[text])
    found = {query: families[family_of[query]] for query in matches.queries if query in family_of}
    near = {query: [matches.numbers[text] for text in texts] for query, texts in by_first(sure).items()}
    return near | {query: family for query, family in found.items() if len(family) <= LARGEST_FAMILY}
