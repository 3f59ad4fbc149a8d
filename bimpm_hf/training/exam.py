"""The search that validates a model of groups or matches, and gives it its thresholds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..evaluation.searches import fit_threshold, has_match, search_metrics, threshold_metrics
from ..search.pooling import TRAINED_POOLING, Pooling
from ..search.trial import Outcome, Trial
from ..task import Task


@dataclass(frozen=True)
class Exam:
    """`logits` are a model's, for the trial's pairs."""

    trial: Trial
    task: Task

    def outcomes(self, logits: np.ndarray) -> list[Outcome]:
        return list(self.trial.outcomes(self.task.activate(logits)[:, -1], TRAINED_POOLING))

    def measure(self, logits: np.ndarray) -> dict[str, float]:
        return search_metrics(self.outcomes(logits), self.trial.matches.groups is not None)

    def of_cosines(self) -> dict[str, float]:
        """What an index of the encoder alone would reach."""
        outcomes = list(self.trial.outcomes(self.trial.likeness, Pooling("cosine")))
        return search_metrics(outcomes, self.trial.matches.groups is not None)

    def fit_thresholds(self, config: Any, logits: np.ndarray) -> dict[str, float]:
        """Stores them in `config`, and returns how they do."""
        outcomes = self.outcomes(logits)
        matched = has_match(outcomes)
        config.search_threshold = fit_threshold(np.array([each.row_score for each in outcomes]), matched)
        threshold = fit_threshold(np.array([each.score for each in outcomes]), matched)
        config.group_threshold = None if self.trial.matches.groups is None else threshold
        return threshold_metrics(outcomes, threshold) | {"threshold": threshold}
