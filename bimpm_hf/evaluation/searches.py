"""How good a search is, and the score from which it should answer."""

from collections.abc import Sequence

import numpy as np

from ..search.trial import Outcome
from .metrics import NDCG, discounts, roc_auc

ANSWERED = 0.87  # the least share of the queries with a match that a fitted threshold lets through


def search_metrics(outcomes: Sequence[Outcome], has_groups: bool) -> dict[str, float]:
    """The first three count the queries that have a match. Undefined ones are left out."""
    ranks = [
        (np.flatnonzero([found in each.answers for found in each.found]), len(each.answers))
        for each in outcomes
        if each.answers
    ]
    if not ranks:
        return {}
    reciprocals = np.array([1 / (right[0] + 1) if len(right) else 0 for right, _ in ranks])
    metrics = {"first_hit": float(np.mean(reciprocals == 1)), "mrr": float(reciprocals.mean())}
    if not has_groups:
        gains = [discounts(right).sum() / discounts(np.arange(count)).sum() for right, count in ranks]
        metrics[NDCG] = float(np.mean(gains))
    told_apart = roc_auc(np.array([each.score for each in outcomes]), has_match(outcomes).astype(int))
    return metrics | {f"no_match_{name}": value for name, value in told_apart.items()}


def threshold_metrics(outcomes: Sequence[Outcome], threshold: float) -> dict[str, float]:
    """The share of queries with a match that get an answer, and the share of the others that get none."""
    answered, matched = np.array([each.score >= threshold for each in outcomes]), has_match(outcomes)
    shares = {"answered": answered[matched], "refused": ~answered[~matched]}
    return {name: float(values.mean()) for name, values in shares.items() if len(values)}


def fit_threshold(scores: np.ndarray, matched: np.ndarray) -> float:
    """Where both kinds of query are misjudged equally often, unless that refuses too many with a match."""
    shares = np.linspace(0, 1 - ANSWERED, 100)
    thresholds = np.quantile(scores[matched], shares)
    if matched.all():
        return float(thresholds[0])
    accepted = np.quantile(scores[~matched], 1 - shares)
    at = np.argmax(thresholds >= accepted)
    return float((thresholds[at] + accepted[at]) / 2 if thresholds[at] >= accepted[at] else thresholds[-1])


def has_match(outcomes: Sequence[Outcome]) -> np.ndarray:
    return np.array([bool(each.answers) for each in outcomes])
