"""Our metrics as `evaluate` modules, which need no download.

`Accuracy` and `F1` take predicted classes. The others take scores, and the three ranking metrics also
`groups`, each row's question. A value that is undefined is left out.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any

import evaluate
import numpy as np
from datasets import Features, Value

from ..errors import InputError
from ..evaluation import metrics

# Floats throughout: an integer feature would silently truncate scores.
NUMBERS = {"predictions": Value("float64"), "references": Value("float64")}


def metric_module(name: str, key: str, function: Callable[..., dict[str, float]], classes: int) -> Any:
    """A module for one `key` of what `function` gives. The last so many of its two inputs are `classes`."""
    takes = list(signature(function).parameters)
    features = [Features(NUMBERS | {"groups": Value(kind)}) for kind in ("string", "int64")]

    def info(_: Any) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(function.__doc__, "", features if "groups" in takes else Features(NUMBERS))

    def compute(
        _: Any, predictions: list[float], references: list[float], **options: Any
    ) -> dict[str, float]:
        inputs = [np.array(predictions), np.array(references)]
        for values in inputs[2 - classes :]:
            if (fractions := values[values % 1 != 0]).size:
                raise InputError(f"Expected class numbers, but got {fractions[0]}; turn scores into classes.")
        # Under `evaluate.combine`, each module gets the options of all.
        found = function(*inputs, **{option: options[option] for option in takes[2:] if option in options})
        return {key: found[key]} if key in found else {}

    return type(name, (evaluate.Metric,), {"_info": info, "_compute": compute, "__module__": __name__})


Accuracy = metric_module("Accuracy", "accuracy", metrics.accuracy, classes=2)
F1 = metric_module("F1", "f1", metrics.f1, classes=2)
RocAuc = metric_module("RocAuc", "roc_auc", metrics.roc_auc, classes=1)
Pearson = metric_module("Pearson", "pearson", metrics.pearson, classes=0)
Spearman = metric_module("Spearman", "spearman", metrics.spearman, classes=0)
MeanAveragePrecision = metric_module("MeanAveragePrecision", "map", metrics.ranking, classes=1)
MeanReciprocalRank = metric_module("MeanReciprocalRank", "mrr", metrics.ranking, classes=1)
NDCG = metric_module("NDCG", metrics.NDCG, metrics.ndcg, classes=0)
