"""How a saved model does on labelled pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from datasets import Dataset
from sklearn.metrics import confusion_matrix, precision_recall_curve, precision_recall_fscore_support

from ..errors import InputError
from ..pairs.datasets import load_pairs, task_of
from ..runtime.matcher import Matcher
from ..runtime.scoring import activate
from ..terminal import printable, table
from ..training.validation import column, pairs_of
from .metrics import measure

WORST_SHOWN = 5


def measure_on(pairs: Dataset, logits: np.ndarray) -> dict[str, float]:
    return measure(
        logits, column(pairs, "label"), column(pairs, "group") if "group" in pairs.features else None
    )


@dataclass
class Evaluation:
    pairs: Dataset
    scores: np.ndarray  # as `Matcher.predict` gives them
    metrics: dict[str, float]

    def report(self) -> str:
        shown = [
            [name, f"{value:,}" if isinstance(value, int) else f"{value:.4f}"]
            for name, value in self.metrics.items()
        ]
        labels, scores = np.array(column(self.pairs, "label")), self.scores
        if task_of(self.pairs) == "scores":
            return "\n\n".join(
                [table(shown), self.worst(abs(scores - labels), labels.round(2), scores.round(2))]
            )
        if "accuracy" not in self.metrics:
            return table(shown)
        names = self.pairs.features["label"].names
        probabilities = scores if scores.ndim == 2 else np.stack([1 - scores, scores], axis=1)
        predicted, rows = probabilities.argmax(axis=1), np.arange(len(labels))
        errors = (1 - probabilities[rows, labels]) * (predicted != labels)
        answers = [
            f"{names[index]} at {probabilities[row, index]:.2f}" for row, index in enumerate(predicted)
        ]
        worst = self.worst(errors, [names[index] for index in labels], answers)
        return "\n\n".join([table(shown), *class_tables(labels, predicted, names), worst]).strip()

    def worst(self, errors: np.ndarray, labels: Any, answers: Any) -> str:
        lines = []
        for row in (int(row) for row in np.argsort(-errors, kind="stable")[:WORST_SHOWN] if errors[row] > 0):
            lines.append(printable(f"  labelled {labels[row]!s}, predicted {answers[row]!s}"))
            lines += [f"    {printable(self.pairs[row][name][:200])}" for name in ("text", "text_pair")]
        return "\n".join(["Worst mistakes", *lines]) if lines else ""


def evaluate(matcher: Matcher, source: Any, **options: Any) -> Evaluation:
    """Of several splits, the default is the first with labels among test and validation."""
    pairs = labelled_pairs(matcher, source, options)
    logits = matcher.logits(pairs_of(pairs))
    scores, metrics = activate(logits, matcher.config), measure_on(pairs, logits)
    if "roc_auc" in metrics:
        metrics |= best_threshold(scores.reshape(logits.shape)[:, -1], column(pairs, "label"))
    if matcher.config.problem_type == "regression":  # a score of 0 is no boundary between classes
        metrics = {name: value for name, value in metrics.items() if name not in ("accuracy", "f1")}
    return Evaluation(pairs, scores, metrics | {"rows": len(pairs)})


def labelled_pairs(matcher: Matcher, source: Any, options: dict[str, Any]) -> Dataset:
    data = load_pairs(source, **options, labels=matcher.labels if len(matcher.labels) > 1 else None)
    order = [
        name for name in ("test", "validation", *data) if name in data and "label" in data[name].features
    ]
    if not order or not len(data[order[0]]):
        raise InputError(
            "The data has no labels to evaluate against; name their column with --columns, or use predict."
        )
    pairs = data[order[0]]
    if order[0] == "train" and len(data) > 1:
        raise InputError("Only the train split has labels; add --split train to evaluate on it all the same.")
    names, own = getattr(pairs.features["label"], "names", None), matcher.labels
    if len(own) == 1 and matcher.config.problem_type == "regression":
        return pairs if names is None or len(names) == 2 else load_pairs(pairs, task="scores")["train"]
    if names is None or (len(own) == 1 and len(names) > 2):
        found = "scores" if names is None else f"{len(names)} classes"
        raise InputError(
            f"The model gives the probability of {', '.join(own)}, but the labels are {found}; use others."
        )
    if len(own) > 1:
        return pairs
    is_own = [name.casefold() == own[0].casefold() for name in names]
    if len(names) == 1:
        return load_pairs(pairs, labels=[f"not {own[0]}", names[0]] if is_own[0] else ["0", "1"])["train"]
    return (
        load_pairs(pairs, positive=names[0])["train"]
        if is_own[0] and options.get("positive") is None
        else pairs
    )


def best_threshold(scores: np.ndarray, labels: list[int]) -> dict[str, float]:
    precision, recall, thresholds = precision_recall_curve(labels, scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    best = int(f1.argmax())
    # Halfway to the next score down, so that rounding it changes no decision.
    return {
        "best_threshold": float(thresholds[max(best - 1, 0) : best + 1].mean()),
        "best_f1": float(f1[best]),
    }


def class_tables(labels: np.ndarray, predicted: np.ndarray, names: list[str]) -> list[str]:
    classes = list(range(len(names)))
    *rates, support = precision_recall_fscore_support(labels, predicted, labels=classes, zero_division=0)
    by_class = [[names[i], *(f"{rate[i]:.4f}" for rate in rates), f"{int(support[i]):,}"] for i in classes]
    counts = confusion_matrix(labels, predicted, labels=classes)
    confusion = [[names[i], *(f"{count:,}" for count in counts[i])] for i in classes]
    return [
        table([["class", "precision", "recall", "f1", "rows"], *by_class]),
        table([["label \\ predicted", *names], *confusion]),
    ]
