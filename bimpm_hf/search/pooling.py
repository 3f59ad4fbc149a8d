"""A group's score from those of its rows. Several rows that agree count for more than one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

POOLED_ROWS = 5  # of a group, so that a large one cannot win by its size
SPELLING_WEIGHT, COSINE_WEIGHT = 5.0, 20.0  # of retrieval's likeness, beside half the model's logit


@dataclass(frozen=True)
class Pooling:
    """The log-sum-exp of each row's evidence, on the scale of the model's scores.

    Attributes:
        scale: Whether those are a `probability`, the `cosine` that retrieved the row, or of any `other` kind.
        likeness_weight: How much a row loses by being less like the query.
        neutral_likeness: At which a row neither gains nor loses. Without one, the first group gets the score
            of the query's best row, and the others keep their distance from it.
    """

    scale: str
    likeness_weight: float = 0.0
    neutral_likeness: float | None = None

    def evidence(self, scores: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """For all of one query's candidates."""
        return self.own_evidence(scores) + self.likeness_weight * (likeness - (self.neutral_likeness or 0))

    def own_evidence(self, scores: np.ndarray) -> np.ndarray:
        if self.scale != "probability":
            return COSINE_WEIGHT * scores.astype(float)
        return logit(scores.astype(float).clip(1e-12, 1 - 1e-7)) / 2

    def scores(self, groups: list[list[float]], row_scores: np.ndarray) -> list[float]:
        """From the evidence of each group's rows."""
        rows = 1 if self.scale == "other" else POOLED_ROWS
        totals = np.array([np.logaddexp.reduce(sorted(evidence)[-rows:]) for evidence in groups])
        if self.neutral_likeness is None:  # a threshold is then for one row, and many weak rows are no match
            totals += self.own_evidence(row_scores).max() - totals.max()
        return (expit(2 * totals) if self.scale == "probability" else totals / COSINE_WEIGHT).tolist()


# For a model that was trained on groups. A query that is like no row at all then scores lower, which tells
# "no match" better, but makes the scores depend on the collection: they need the model's own threshold.
TRAINED_POOLING = Pooling("probability", likeness_weight=5.0, neutral_likeness=0.5)
