"""Pairs for a teacher to label: texts with their nearest neighbours, and a few with any other text."""

from itertools import islice

import numpy as np

from .mining import by_spelling, nearest_except

RANDOM_SHARE = 0.05  # a student must also learn what unrelated texts look like


def neighbour_pairs(
    firsts: list[str], seconds: list[str], count: int, known: set[frozenset[str]], seed: int
) -> list[tuple[str, str]]:
    """Up to `count` pairs of distinct texts, none of them `known` or given twice in either order."""
    if not (count and firsts and seconds):
        return []
    random = np.random.default_rng(seed)
    firsts = [firsts[place] for place in random.permutation(len(firsts))[:count]]
    numbers = {text: number for number, text in enumerate(seconds)}
    depth = 2 * -(-count // len(firsts)) + 1  # neighbours are often each other's
    partners = [
        nearest_except(similar, [numbers.get(text, -1)], depth, len(seconds)).tolist()
        for text, similar in zip(firsts, by_spelling(firsts, seconds), strict=True)
    ]
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for place in range(min(depth, len(seconds))):  # every text's nearest comes before any text's second
        for text, near in zip(firsts, partners, strict=True):
            is_random = place >= len(near) or random.random() < RANDOM_SHARE
            pair = text, seconds[random.integers(len(seconds)) if is_random else near[place]]
            if len(key := frozenset(pair)) == 2 and key not in known:
                pairs.setdefault(key, pair)
    return list(islice(pairs.values(), count))
