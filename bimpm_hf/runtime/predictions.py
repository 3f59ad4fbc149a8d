"""Rows in, the same rows out with the model's answer beside them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tqdm.auto import tqdm

from .matcher import Matcher

logger = logging.getLogger(__name__)


def with_predictions(
    matcher: Matcher,
    names: Sequence[str],
    rows: Iterable[tuple[str, str, Sequence[Any]]],
    threshold: float | None,
) -> tuple[list[str], Iterator[list[Any]]]:
    """The output's column names, and lazily its rows. Each input row is `(text, text_pair, its values)`."""
    task = matcher.task
    task.check_threshold(threshold)
    decides = task.kind == "classes" or threshold is not None
    added = ["prediction"] * decides
    added += ["score"] if len(task.outputs) == 1 else [f"probability_{name}" for name in task.outputs]
    meanings: Sequence[Any] = task.names if task.kind == "classes" else (False, True)

    def output() -> Iterator[list[Any]]:
        empty = 0
        with tqdm(unit=" pairs", unit_scale=True, disable=None, delay=1) as progress:
            for chunk, scores in matcher.stream(rows):
                answers = scores.astype(float).round(6).tolist()
                if decides:
                    for answer, chosen in zip(answers, task.decide(scores, threshold).tolist(), strict=True):
                        answer.insert(0, meanings[chosen])
                for (text, text_pair, values), answer in zip(chunk, answers, strict=True):
                    is_empty = not (text.strip() and text_pair.strip())
                    empty += is_empty
                    yield [*values, *([None] * len(added) if is_empty else answer)]
                progress.update(len(chunk))
        if empty:
            logger.warning("Gave no prediction for %s rows that have an empty text.", f"{empty:,}")

    return [*names, *unlike(added, names)], output()


def unlike(added: list[str], names: Sequence[str]) -> list[str]:
    """Names for our columns that the input's own do not have."""
    while set(added) & set(names):
        added = [f"bimpm_{name}" for name in added]
    return added
