"""How good a model's outputs are. No result is NaN or depends on the order of the rows."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from ..errors import InputError

if TYPE_CHECKING:
    from transformers import EvalPrediction


def compute_metrics(eval_prediction: "EvalPrediction") -> dict[str, float]:
    """`measure` for `Trainer`. `label_ids` holds the labels, or the labels and each row's group."""
    logits, labels, groups = eval_prediction.predictions, eval_prediction.label_ids, None
    if isinstance(logits, tuple | list):
        logits = logits[0]
    if isinstance(labels, tuple | list):
        labels, groups = labels  # type: ignore[misc]  # EvalPrediction declares a tuple of one
    if np.isin(labels, (0, 1)).all():  # a one-output model's classes may come as floats
        labels = np.asarray(labels, dtype=int)
    return measure(logits, labels, groups)


def measure(logits: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None) -> dict[str, float]:
    """The metrics that fit `(rows, outputs)` logits and these labels. Undefined ones are left out.

    With one output, integer labels 0 and 1 are two classes, and any others are scores.
    """
    logits, labels = np.asarray(logits, dtype=np.float64), np.asarray(labels)
    if len(logits) != len(labels):
        raise InputError(f"Expected a label for each of {len(logits)} rows of logits, but got {len(labels)}.")
    if not len(labels):
        return {}
    if not np.isfinite(logits).all():
        raise InputError("The model's outputs hold NaN or infinity; train it with a lower learning rate.")
    logits, labels = logits.reshape(len(logits), -1), labels.reshape(len(labels), -1)
    if labels.shape[1] > 1:
        return _multi_label_metrics(logits, labels)
    labels, outputs = labels[:, 0], logits.shape[1]
    are_classes = bool(np.isin(labels, range(max(outputs, 2))).all())
    if outputs == 1 and (labels.dtype.kind == "f" or not are_classes):
        scores = logits[:, 0]
        return pearson(scores, labels) | spearman(scores, labels) | mean_squared_error(scores, labels)
    if not are_classes:
        raise InputError(
            f"Expected class labels from 0 to {outputs - 1}, but got {labels.min()} to {labels.max()}; "
            "drop unlabelled rows, and number the classes as the model does."
        )
    if outputs > 2:
        predicted = logits.argmax(axis=1)
        return accuracy(predicted, labels) | f1(predicted, labels, average="macro")
    scores = logits[:, 0] if outputs == 1 else logits[:, 1] - logits[:, 0]
    return _two_class_metrics(scores, labels.astype(int), groups)


def _two_class_metrics(scores: np.ndarray, labels: np.ndarray, groups: ArrayLike | None) -> dict[str, float]:
    predicted = (scores > 0).astype(int)
    metrics = accuracy(predicted, labels) | f1(predicted, labels) | roc_auc(scores, labels)
    if "roc_auc" in metrics:
        metrics["average_precision"] = float(average_precision_score(labels, scores))
    return metrics if groups is None else metrics | ranking(scores, labels, np.ravel(groups))


def _multi_label_metrics(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    predicted, present = logits > 0, labels > 0.5
    return accuracy(predicted, present) | f1(
        predicted.ravel(), present.ravel()
    )  # F1 of all cells is micro F1


def accuracy(predicted: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The share of rows that are wholly right."""
    return {"accuracy": float((predicted == labels).reshape(len(labels), -1).all(axis=1).mean())}


def f1(predicted: np.ndarray, labels: np.ndarray, average: str = "binary") -> dict[str, float]:
    """F1 of class 1, or its `average` over the classes that occur."""
    value = float(f1_score(labels, predicted, average=average, zero_division=np.nan))
    return {} if np.isnan(value) else {"f1": value}


def roc_auc(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The chance that a row of class 1 scores above a row of class 0."""
    return {"roc_auc": float(roc_auc_score(labels, scores))} if np.ptp(labels) else {}


def mean_squared_error(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return {"mse": float(np.mean((scores - labels) ** 2))}


def pearson(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return _correlation("pearson", scores, labels)


def spearman(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return _correlation("spearman", rankdata(scores), rankdata(labels))


def _correlation(name: str, scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    if not np.ptp(labels):
        return {}
    return {name: float(np.corrcoef(scores, labels)[0, 1]) if np.ptp(scores) else 0.0}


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

    # A tie is a run of one question's candidates with equal scores. All arrays below have a value per row.
    tie = np.cumsum(np.r_[False, (np.diff(question) != 0) | (np.diff(scores) != 0)])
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


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
