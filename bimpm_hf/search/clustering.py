"""From scored pairs of texts to groups of duplicates, each with a representative."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

NEIGHBOURS = 10  # texts that each is scored against
ABSORPTIONS = 4  # rounds; each may score every text once more
REACH = 3  # two groups need a scored pair for each row of the smaller, and each third row of the larger


@dataclass
class Links:
    """Scored pairs of a collection's texts, sorted, with `first` before `second`."""

    first: np.ndarray
    second: np.ndarray
    scores: np.ndarray


Score = Callable[[np.ndarray, np.ndarray], np.ndarray]  # asks the model about pairs of texts


def cluster(count: int, links: Links, threshold: float, score: Score) -> tuple[np.ndarray, np.ndarray]:
    """Each text's representative, and its score with that; NaN for a text that stands for itself.

    Every text matches its representative, so no chain of near matches can join unrelated texts.
    """
    representatives, scores = np.arange(count), np.full(count, np.nan)
    margins = links.scores.astype(float) - max(threshold, links.scores.min(initial=np.inf))
    groups = merge(count, links.first, links.second, margins)
    centres = centres_of(groups, links.first, links.second, margins)
    members = np.flatnonzero(centres != representatives)
    found = scores_between(members, centres[members], links, score)
    members, found = members[found >= threshold], found[found >= threshold]
    representatives[members], scores[members] = centres[members], found
    absorb(representatives, scores, links, threshold, score)
    return representatives, scores


def absorb(
    representatives: np.ndarray, scores: np.ndarray, links: Links, threshold: float, score: Score
) -> None:
    """Few links leave a large set of duplicates in pieces. So each group tries the largest that it touches,
    and moves in if all its texts match the representative there."""
    count = len(representatives)
    first, second = (side[links.scores >= threshold] for side in (links.first, links.second))
    for _ in range(ABSORPTIONS):
        sizes = np.bincount(representatives, minlength=count)
        standing = sizes[representatives] * count + representatives  # of a text's group: size, then number
        lower, higher = np.sort([standing[first], standing[second]], axis=0)
        best = np.full(count, -1)
        np.maximum.at(best, lower[lower != higher] % count, higher[lower != higher])
        members = np.flatnonzero(best[representatives] >= 0)
        groups = representatives[members]
        hosts = best[groups] % count
        found = scores_between(members, hosts, links, score)
        refused = np.bincount(groups, found < threshold, count) > 0
        moves = ~refused[groups] & (refused | (best < 0))[hosts]  # a host that could move waits a round
        representatives[members[moves]], scores[members[moves]] = hosts[moves], found[moves]
        untried = (lower != higher) & ~(refused[lower % count] & (best[lower % count] == higher))
        first, second = first[untried], second[untried]


def merge(count: int, first: np.ndarray, second: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Average linkage over the scored pairs. Each round merges the groups that are each other's best."""
    groups, sizes, pairs = np.arange(count), np.ones(count), np.ones(len(margins))
    while True:
        smaller, larger = np.sort([sizes[first], sizes[second]], axis=0)
        ready = np.flatnonzero((margins >= 0) & (pairs >= np.maximum(smaller, larger / REACH)))
        if not len(ready):
            return groups
        ready = ready[np.argsort(-margins[ready] / pairs[ready], kind="stable")]
        ranks, best = np.arange(len(ready)), np.full(count, len(ready))
        for side in (first, second):
            np.minimum.at(best, side[ready], ranks)
        is_best = [best.take(side[ready]) == ranks for side in (first, second)]
        mutual = ready[is_best[0] & is_best[1]]
        merged = np.arange(count)
        merged[second[mutual]] = first[mutual]
        sizes[first[mutual]] += sizes[second[mutual]]
        groups = merged[groups]

        # A group whose links are all under the threshold will never merge, so its links can go.
        hopeful = np.zeros(count, dtype=bool)
        first, second = np.sort([merged[first], merged[second]], axis=0)
        between = first != second
        hopeful[first[between & (margins >= 0)]] = hopeful[second[between & (margins >= 0)]] = True
        kept = between & hopeful[first] & hopeful[second]
        keys, places = np.unique(first[kept] * count + second[kept], return_inverse=True)
        first, second = np.divmod(keys, count)
        margins, pairs = (
            np.bincount(places, values[kept], len(keys)).astype(float) for values in (margins, pairs)
        )


def centres_of(groups: np.ndarray, first: np.ndarray, second: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """For each text, the one that matches the others of its group best; of equals, the first."""
    within = margins * (groups[first] == groups[second])
    support = np.bincount(first, within, len(groups)) + np.bincount(second, within, len(groups))
    order = np.argsort(-support, kind="stable")
    _, leading, places = np.unique(groups[order], return_index=True, return_inverse=True)
    return order[leading][places][order.argsort()]


def scores_between(some: np.ndarray, others: np.ndarray, links: Links, score: Score) -> np.ndarray:
    """The model is asked only for pairs that `links` lacks."""
    first, second = np.minimum(some, others), np.maximum(some, others)
    keys, wanted = links.first << 32 | links.second, first << 32 | second
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    found, missing = links.scores[places].astype(float), keys[places] != wanted
    if missing.any():
        found[missing] = score(first[missing], second[missing])
    return found
