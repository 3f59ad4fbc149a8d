"""How a saved model does on labelled pairs, or at a search."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from ..errors import InputError
from ..pairs.layouts import read_scored_split
from ..pairs.pairs import Pairs
from ..pairs.texts import Texts
from ..runtime.matcher import Matcher
from ..tables.options import ReadOptions
from ..terminal import printable, table
from .metrics import best_threshold, measure
from .search_report import WORST_SHOWN, measure_search, search_to_measure

logger = logging.getLogger(__name__)


class Evaluation(dict[str, float]):
    """The metrics by name. `report` adds what lies behind them."""

    def __init__(self, metrics: dict[str, float], details: list[str]) -> None:
        super().__init__(metrics)
        self.details = details

    def report(self) -> str:
        rows = [
            [name, format(value, "," if isinstance(value, int) else ".4f")] for name, value in self.items()
        ]
        return "\n\n".join([table(rows), *self.details]).strip()


def evaluate(
    model: Matcher | str | Path,
    data: Any,
    *,
    threshold: float | None = None,
    collection: Any = None,
    device: str | None = None,
    revision: str | None = None,
    **options: Any,
) -> Evaluation:
    """Measure a model on the test split of `data`, else on validation. `options` are those of `load_pairs`.

    `threshold` is the score from which the answer is the positive class, or a search gives a hit.
    For groups or matches, `collection` has the texts to search.
    """
    matcher = model if isinstance(model, Matcher) else Matcher(model, device, revision)
    task = matcher.task
    task.check_threshold(threshold)
    if task.kind != "classes" and len(task.outputs) > 1:
        raise InputError(
            "The model gives several labels a pair; measure it with Trainer and compute_metrics."
        )
    reading = ReadOptions(**options, fields=matcher.fields)
    data = list(data) if isinstance(data, Iterator) else data  # it may be read twice
    split = read_scored_split(data, reading, task)
    logger.info("Evaluating on %s.", split.origin)
    if isinstance(split, Texts) or split.are_matches or collection is not None:
        matches = search_to_measure(split, data, collection, reading)
        metrics, mistakes = measure_search(matcher, matches, threshold)
        return Evaluation(metrics, [mistakes])
    return evaluate_pairs(matcher, split.without_empty_texts(), threshold)


def evaluate_pairs(matcher: Matcher, pairs: Pairs, threshold: float | None) -> Evaluation:
    task = matcher.task
    assert pairs.task and pairs.labels is not None
    logits = matcher.logits(pairs)
    scores, counted = task.activate(logits), {"rows": len(pairs)}
    if pairs.task.kind == "scores":
        if threshold is not None:
            raise InputError("`threshold=` needs labels of two classes, but these are scores; leave it out.")
        answers = scores[:, 0]
        worst = worst_mistakes(pairs, abs(answers - pairs.labels), pairs.labels.round(2), answers.round(2))
        return Evaluation(measure(pairs, logits) | counted, [worst])

    predicted = task.decide(scores, 0.5 if threshold is None and len(task.outputs) == 1 else threshold)
    metrics = measure(pairs, logits, predicted)
    if "roc_auc" in metrics:
        metrics |= best_threshold(scores[:, -1], pairs.labels)
    if task.kind == "scores" and threshold is None:  # scores have no boundary between classes of their own
        undecided = {name: value for name, value in metrics.items() if name not in ("accuracy", "f1")}
        return Evaluation(undecided | counted, [])
    return Evaluation(metrics | counted, class_details(pairs, scores, predicted))


def class_details(pairs: Pairs, scores: np.ndarray, predicted: np.ndarray) -> list[str]:
    """Precision and recall by class, the confusion matrix, and the worst mistakes."""
    assert pairs.task and pairs.labels is not None
    names, labels = pairs.task.names, pairs.labels
    classes = list(range(len(names)))
    *rates, support = precision_recall_fscore_support(
        labels, predicted, labels=classes, average=None, zero_division=0
    )
    by_class = [[names[i], *(f"{rate[i]:.4f}" for rate in rates), f"{int(support[i]):,}"] for i in classes]
    counts = confusion_matrix(labels, predicted, labels=classes)
    confusion = [[names[i], *(f"{count:,}" for count in counts[i])] for i in classes]

    shares = scores if scores.shape[1] > 1 else np.hstack([1 - scores, scores])
    errors = (1 - shares[np.arange(len(labels)), labels]) * (predicted != labels)
    answers = [f"{names[index]} at {shares[row, index]:.2f}" for row, index in enumerate(predicted)]
    return [
        table([["class", "precision", "recall", "f1", "rows"], *by_class]),
        table([["label \\ predicted", *names], *confusion]),
        worst_mistakes(pairs, errors, [names[index] for index in labels], answers),
    ]


def worst_mistakes(pairs: Pairs, errors: np.ndarray, labels: Any, answers: Any) -> str:
    lines = []
    for row in np.argsort(-errors, kind="stable")[:WORST_SHOWN]:
        if errors[row] > 0:
            lines.append(f"  labelled {labels[row]!s}, predicted {answers[row]!s}")
            lines += [f"    {side[row][:200]}" for side in (pairs.texts, pairs.text_pairs)]
    return "\n".join(["Worst mistakes", *map(printable, lines)]) if lines else ""
