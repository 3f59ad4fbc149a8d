"""Our metrics as `evaluate` modules, which need no download.

`Accuracy` and `F1` take predicted classes. The others take scores, and the two ranking metrics also
`groups`, each row's question. As in `metrics`, a value that is undefined is left out.
"""

from typing import Any

import evaluate
import numpy as np
from datasets import Features, Value

from ..errors import InputError
from ..evaluation import metrics

# Floats throughout: an integer feature would silently truncate scores.
_NUMBERS = {"predictions": Value("float64"), "references": Value("float64")}


class _Metric(evaluate.Metric):
    """`_compute` gets the options of every module in an `evaluate.combine`, so each ignores the others'."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=self._features())

    def _features(self) -> Features | list[Features]:
        return Features(_NUMBERS)


class Accuracy(_Metric):
    """The share of predicted classes that are right."""

    def _compute(self, predictions: list[float], references: list[float], **_: Any) -> dict[str, float]:
        return metrics.accuracy(_classes(predictions), _classes(references))


class F1(_Metric):
    """F1 of class 1 when the classes are 0 and 1, else the macro average. `average=` overrides that."""

    def _compute(
        self, predictions: list[float], references: list[float], average: str | None = None, **_: Any
    ) -> dict[str, float]:
        average = average or ("binary" if {*predictions, *references} <= {0, 1} else "macro")
        return metrics.f1(_classes(predictions), _classes(references), average)


class RocAuc(_Metric):
    """The area under the ROC curve of scores for class 1."""

    def _compute(self, predictions: list[float], references: list[float], **_: Any) -> dict[str, float]:
        return metrics.roc_auc(np.array(predictions), _classes(references))


class Pearson(_Metric):
    """The linear correlation of predicted and true scores."""

    def _compute(self, predictions: list[float], references: list[float], **_: Any) -> dict[str, float]:
        return metrics.pearson(np.array(predictions), np.array(references))


class Spearman(_Metric):
    """The rank correlation of predicted and true scores."""

    def _compute(self, predictions: list[float], references: list[float], **_: Any) -> dict[str, float]:
        return metrics.spearman(np.array(predictions), np.array(references))


class _RankingMetric(_Metric):
    key: str

    def _features(self) -> list[Features]:
        return [Features(_NUMBERS | {"groups": Value(kind)}) for kind in ("string", "int64")]

    def _compute(
        self, predictions: list[float], references: list[float], groups: list[str | int], **_: Any
    ) -> dict[str, float]:
        values = metrics.ranking(np.array(predictions), _classes(references), np.array(groups))
        return {name: value for name, value in values.items() if name == self.key}


class MeanAveragePrecision(_RankingMetric):
    """MAP over the questions that have a correct answer, averaged over the orderings of ties."""

    key = "map"


class MeanReciprocalRank(_RankingMetric):
    """MRR over the questions that have a correct answer, averaged over the orderings of ties."""

    key = "mrr"


def _classes(values: list[float]) -> np.ndarray:
    for value in values:
        if not value.is_integer():
            raise InputError(f"Expected class numbers, but got {value}; turn scores into classes first.")
    return np.array(values, dtype=int)
