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
        neutral_likeness: At which a row neither gains nor loses; by default, that of the likest row.
    """

    scale: str
    likeness_weight: float = 0.0
    neutral_likeness: float | None = None

    def evidence(self, scores: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """For all of one query's candidates."""
        if self.scale != "probability":
            return COSINE_WEIGHT * scores.astype(float)
        logits = logit(scores.astype(float).clip(1e-12, 1 - 1e-7))
        neutral = likeness.max() if self.neutral_likeness is None else self.neutral_likeness
        return logits / 2 + self.likeness_weight * (likeness - neutral)

    def score(self, evidence: list[float]) -> float:
        if self.scale == "other":
            return max(evidence) / COSINE_WEIGHT
        total = float(np.logaddexp.reduce(sorted(evidence)[-POOLED_ROWS:]))
        return min(total / COSINE_WEIGHT, 1.0) if self.scale == "cosine" else float(expit(2 * total))


# For a model that was trained on groups. A query that is like no row at all then scores lower, which tells
# "no match" better, but makes the scores depend on the collection: they need the model's own threshold.
TRAINED_POOLING = Pooling("probability", likeness_weight=5.0, neutral_likeness=0.5)
