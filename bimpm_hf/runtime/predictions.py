"""Rows in, the same rows out with the model's answer beside them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..errors import InputError
from .matcher import Matcher


def with_predictions(
    matcher: Matcher,
    names: Sequence[str],
    rows: Iterable[tuple[str, str, Sequence[Any]]],
    threshold: float | None,
) -> tuple[list[str], Iterator[list[Any]]]:
    """The output's column names, and lazily its rows. Each input row is `(text, text_pair, its values)`."""
    labels, problem_type = matcher.labels, matcher.config.problem_type
    if threshold is not None and len(labels) > 2:
        raise InputError(
            f"--threshold needs a model with one output or two classes, and this has {len(labels)}."
        )
    if threshold is not None and problem_type != "regression" and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability, from 0 to 1, but is {threshold}.")
    exclusive = len(labels) > 1 and problem_type in (None, "single_label_classification")

    def decide(scores: np.ndarray) -> list[Any]:
        if not exclusive:
            return (scores[:, -1] >= threshold).tolist()
        chosen = scores.argmax(axis=1) if threshold is None else (scores[:, 1] >= threshold).astype(int)
        return [labels[index] for index in chosen]

    def output() -> Iterator[list[Any]]:
        with tqdm(unit=" pairs", unit_scale=True, disable=None, delay=1) as progress:
            for chunk, scores in matcher.stream(rows):
                scores = scores.reshape(len(chunk), -1).astype(float)
                decisions = [[each] for each in decide(scores)] if decides else [[]] * len(chunk)
                for row, decision, values in zip(chunk, decisions, scores.round(6).tolist(), strict=True):
                    yield [*row[2], *decision, *values]
                progress.update(len(chunk))

    decides = exclusive or threshold is not None
    added = ["prediction"] * decides + (
        ["score"] if len(labels) == 1 else [f"probability_{name}" for name in labels]
    )
    while set(added) & set(names):
        added = [f"bimpm_{name}" for name in added]
    return [*names, *added], output()
