"""How good a model's outputs are. No result is NaN or depends on the order of the rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    mean_squared_error,
    precision_recall_curve,
    roc_auc_score,
)

from ..errors import InputError
from ..pairs.pairs import Pairs

if TYPE_CHECKING:
    from transformers import EvalPrediction


NDCG_DEPTH, NDCG = 10, "ndcg_at_10"


def measure(pairs: Pairs, logits: np.ndarray, predicted: np.ndarray | None = None) -> dict[str, float]:
    """The metrics of the pairs' task. Undefined ones are left out."""
    assert pairs.task and pairs.labels is not None
    if pairs.task.kind == "scores":
        return score_metrics(finite(logits)[:, 0], pairs.labels, pairs.groups)
    return class_metrics(finite(logits), pairs.labels, pairs.groups, predicted)


def compute_metrics(eval_prediction: "EvalPrediction") -> dict[str, float]:  # noqa: UP037, Trainer reads it
    """For `Trainer`, which tells no task. `label_ids` holds the labels, or those and each row's group."""
    logits, labels, groups = eval_prediction.predictions, eval_prediction.label_ids, None
    if isinstance(logits, tuple):
        logits = logits[0]
    if isinstance(labels, tuple):
        labels, groups = labels  # type: ignore[misc]  # EvalPrediction declares a tuple of one
    if len(logits) != len(labels):
        raise InputError(f"Expected a label for each of {len(logits)} rows of logits, but got {len(labels)}.")
    if not len(labels):
        return {}
    logits, labels = finite(logits), np.reshape(labels, (len(labels), -1))
    if labels.shape[1] > 1:  # several labels a row; F1 of all cells is micro F1
        predicted, present = logits > 0, labels > 0.5
        return accuracy(predicted, present) | f1(predicted.ravel(), present.ravel())
    if np.isin(labels, range(max(logits.shape[1], 2))).all():
        return class_metrics(logits, labels[:, 0].astype(int), groups)
    if logits.shape[1] == 1:
        return score_metrics(logits[:, 0], labels[:, 0], groups)
    raise InputError(
        f"Expected class labels from 0 to {logits.shape[1] - 1}, but got {labels.min()} to {labels.max()}; "
        "drop unlabelled rows, and number the classes as the model does."
    )


def finite(logits: ArrayLike) -> np.ndarray:
    logits = np.asarray(logits, dtype=np.float64)
    if not np.isfinite(logits).all():
        raise InputError("The model's outputs hold NaN or infinity; train it with a lower learning rate.")
    return logits.reshape(len(logits), -1)


def score_metrics(scores: np.ndarray, labels: np.ndarray, groups: ArrayLike | None) -> dict[str, float]:
    metrics = pearson(scores, labels) | spearman(scores, labels) | {"mse": mean_squared_error(labels, scores)}
    return metrics if groups is None else metrics | ndcg(scores, labels, np.ravel(groups))


def class_metrics(
    logits: np.ndarray, labels: np.ndarray, groups: ArrayLike | None, predicted: np.ndarray | None = None
) -> dict[str, float]:
    if logits.shape[1] > 2:
        predicted = logits.argmax(axis=1)
        return accuracy(predicted, labels) | f1(predicted, labels, average="macro")
    scores = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
    predicted = (scores > 0).astype(int) if predicted is None else predicted
    metrics = accuracy(predicted, labels) | f1(predicted, labels) | roc_auc(scores, labels)
    if "roc_auc" in metrics:
        metrics["average_precision"] = float(average_precision_score(labels, scores))
    return metrics if groups is None else metrics | ranking(scores, labels, np.ravel(groups))


def accuracy(predicted: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The share of rows that are wholly right."""
    return {"accuracy": float((predicted == labels).reshape(len(labels), -1).all(axis=1).mean())}


def f1(predicted: np.ndarray, labels: np.ndarray, average: str | None = None) -> dict[str, float]:
    """F1 of class 1 when the classes are 0 and 1, else the macro average. `average=` overrides that."""
    average = average or ("binary" if max(predicted.max(), labels.max()) <= 1 else "macro")
    value = float(f1_score(labels, predicted, average=average, zero_division=np.nan))
    return {} if np.isnan(value) else {"f1": value}


def roc_auc(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The chance that a row of class 1 scores above a row of class 0."""
    return {"roc_auc": float(roc_auc_score(labels, scores))} if np.ptp(labels) else {}


def pearson(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The linear correlation of predicted and true scores."""
    return correlation("pearson", pearsonr, scores, labels)


def spearman(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The rank correlation of predicted and true scores."""
    return correlation("spearman", spearmanr, scores, labels)


def correlation(
    name: str, test: Callable[..., Any], scores: np.ndarray, labels: np.ndarray
) -> dict[str, float]:
    if not np.ptp(labels):
        return {}
    return {name: float(test(scores, labels).statistic) if np.ptp(scores) else 0.0}


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    precision, recall, thresholds = precision_recall_curve(labels, scores)
    f1s = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    best = int(f1s.argmax())
    # Halfway to the next score down, so that rounding it changes no decision.
    halfway = thresholds[max(best - 1, 0) : best + 1].mean()
    return {"best_threshold": float(halfway), "best_f1": float(f1s[best])}


def ranking(scores: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """MAP and MRR over the questions that have a correct answer, and the number of those.

    Both are exact means over all orderings of tied candidates, so a constant scorer gets chance level.
    """
    question = np.unique(groups, return_inverse=True)[1]
    order = np.lexsort((-scores, question))
    question, scores, correct = question[order], scores[order], (labels[order] == 1).astype(float)
    answers = np.bincount(question, correct)
    questions = int(np.count_nonzero(answers))
    if not questions:
        return {"questions": 0}

    # All arrays below have a value per row.
    tie = _ties(question, scores)
    question_start, tie_start = np.searchsorted(question, question), np.searchsorted(tie, tie)
    rank, place_in_tie = np.arange(len(tie)) - question_start + 1, np.arange(len(tie)) - tie_start
    tied, correct_tied = np.bincount(tie)[tie], np.bincount(tie, correct)[tie]
    correct_so_far = np.cumsum(correct) - correct
    correct_above_tie = correct_so_far[tie_start] - correct_so_far[question_start]

    # If this rank holds a correct answer, the tie's other ones are spread evenly over its other places.
    hits = correct_above_tie + 1 + place_in_tie * (correct_tied - 1) / np.maximum(tied - 1, 1)
    average_precision = correct_tied / tied * hits / rank / np.maximum(answers[question], 1)

    # The chance that the first correct answer is here: C(later places, correct - 1) / C(tied, correct).
    later = tied - 1 - place_in_tie
    first = (correct_above_tie == 0) & (correct_tied > 0) & (later >= correct_tied - 1)
    chance = np.exp(
        _log_choose(later[first], correct_tied[first] - 1) - _log_choose(tied[first], correct_tied[first])
    )
    return {
        "map": float(average_precision.sum() / questions),
        "mrr": float((chance / rank[first]).sum() / questions),
        "questions": questions,
    }


def ndcg(scores: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """NDCG@10 over the questions that have a grade above 0. A grade is the gain, shared among tied scores."""
    question, gains = np.unique(groups, return_inverse=True)[1], np.maximum(labels, 0)

    def discounted_gains(by: np.ndarray) -> np.ndarray:
        order = np.lexsort((-by, question))
        asked = question[order]
        tie = _ties(asked, by[order])
        shared = (np.bincount(tie, gains[order]) / np.bincount(tie))[tie]
        return np.bincount(asked, shared * discounts(np.arange(len(asked)) - np.searchsorted(asked, asked)))

    found, best = discounted_gains(scores), discounted_gains(gains)
    return {NDCG: float(np.mean(found[best > 0] / best[best > 0]))} if best.any() else {}


def discounts(places: np.ndarray) -> np.ndarray:
    """What NDCG gives a hit at each 0-based place."""
    return (places < NDCG_DEPTH) / np.log2(places + 2)


def _ties(question: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Numbers the runs of one question's candidates with equal scores."""
    return np.cumsum(np.r_[False, (np.diff(question) != 0) | (np.diff(scores) != 0)])


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
