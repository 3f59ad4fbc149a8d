"""What a model is asked for: a class, the rank of a candidate, or a score."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .errors import InputError
from .label_names import match_labels

Kind = Literal["classes", "ranking", "scores"]

PROBLEM_TYPES: dict[Kind, str] = {
    "classes": "single_label_classification",
    "ranking": "multi_label_classification",
    "scores": "regression",
}


@dataclass(frozen=True)
class Task:
    """
    Attributes:
        names: The classes, in the order of their numbers; of two, the positive one is the second. Ranking
            has no output for its first class, which stands for "none of these". A score has one name.
    """

    kind: Kind
    names: tuple[str, ...] = ("score",)

    @classmethod
    def of_model(cls, config: Any) -> Task:
        """Reads a config as `pipeline` does."""
        outputs = tuple(name for _, name in sorted(config.id2label.items()))
        if config.problem_type == "regression":
            return cls("scores", outputs)
        if config.problem_type == "multi_label_classification" or len(outputs) == 1:
            return cls("ranking", (f"not {outputs[0]}", *outputs))
        return cls("classes", outputs)

    @property
    def outputs(self) -> list[str]:
        """The names of a model's outputs."""
        return list(self.names[1:] if self.kind == "ranking" else self.names)

    def head_config(self) -> dict[str, Any]:
        """The config values from which every tool knows this task."""
        # Left to itself, CrossEncoder would put a sigmoid on any single output.
        activation = "activation.Sigmoid" if self.kind == "ranking" else "linear.Identity"
        return {
            "id2label": dict(enumerate(self.outputs)),
            "label2id": {name: index for index, name in enumerate(self.outputs)},
            "problem_type": PROBLEM_TYPES[self.kind],
            "sentence_transformers": {"activation_fn": f"torch.nn.modules.{activation}"},
        }

    def activate(self, logits: np.ndarray) -> np.ndarray:
        """From logits to probabilities or scores, both (pairs, outputs)."""
        if self.kind == "scores":
            return logits
        if self.kind == "ranking":
            return np.exp(-np.logaddexp(0, -logits))
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))

    def decide(self, scores: np.ndarray, threshold: float | None) -> np.ndarray:
        """Each row's likeliest class; with a threshold, whether its last score reaches that."""
        return scores.argmax(axis=1) if threshold is None else (scores[:, -1] >= threshold).astype(int)

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is None:
            return
        if len(self.outputs) > (2 if self.kind == "classes" else 1):
            raise InputError(
                f"`threshold=` needs one output or two classes, and the model has {len(self.outputs)}."
            )
        if np.isnan(threshold) or (self.kind != "scores" and not 0 <= threshold <= 1):
            raise InputError(
                f"`threshold=` must be a score, for probabilities from 0 to 1, but is {threshold}."
            )

    def column(self, label: str | None) -> int:
        """The output that is `label`; without one, the only output or the positive class of two."""
        if label is not None:
            return match_labels([str(label)], self.outputs)[0]
        if len(self.outputs) > 2:
            raise InputError(
                f"The model has the classes {', '.join(self.outputs)}; choose one with `label=`."
            )
        return len(self.outputs) - 1
