"""From a teacher's outputs to what the student should learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from datasets import ClassLabel, Dataset
from sklearn.linear_model import LinearRegression, LogisticRegression

from ..errors import InputError
from ..evaluation.report import measure_on
from ..label_names import match_labels
from ..pairs.datasets import load_pairs, task_of
from ..terminal import table
from .teachers import Pairs, Teacher, pairs_per_second
from .validation import column, pairs_of


def teacher_columns(teacher: Teacher, pairs: Dataset) -> list[int]:
    """Which of the teacher's outputs stands for each of the data's classes."""
    names = getattr(pairs.features.get("label"), "names", None)
    if "label" not in pairs.features or (len(teacher.labels) == 1 and len(names or ()) <= 2):
        return list(range(len(teacher.labels)))
    if names is None and len(teacher.labels) == 2:
        return [0, 1]
    if names is None or len(teacher.labels) == 1:
        wanted = "scores" if names is None else ", ".join(names)
        raise InputError(
            f"The teacher gives {', '.join(teacher.labels)}, but the labels are {wanted}; choose another."
        )
    return match_labels(names, teacher.labels)


def in_teachers_terms(pairs: Dataset, teacher: Teacher) -> Dataset:
    """Labelled pairs, to judge a student that has only the teacher's outputs to learn from."""
    teacher_columns(teacher, pairs)
    return load_pairs(pairs, labels=teacher.labels)["train"] if len(teacher.labels) > 1 else pairs


def with_teacher_labels(pairs: Dataset, teacher: Teacher, outputs: np.ndarray) -> Dataset:
    """Unlabelled pairs, labelled by the teacher: with its likeliest class, or with its one output."""
    pairs = pairs.select_columns(["text", "text_pair"])
    if len(teacher.labels) == 1:
        return pairs.add_column("label", outputs[:, 0].astype(np.float64))
    return pairs.add_column("label", outputs.argmax(axis=1), feature=ClassLabel(names=teacher.labels))


def as_targets(train: Dataset, outputs: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """The teacher's `outputs` on `train`, and its `others`, as the outputs that the student should give.

    A single output has a scale of its own, so it is mapped to the labels of `train` by a fitted line.
    """
    task, labels = task_of(train), column(train, "label")
    if outputs.shape[1] > 1 and task == "classes":
        return [outputs, *others]
    singles = [each if each.shape[1] == 1 else np.diff(each, axis=1) for each in (outputs, *others)]
    line = (LinearRegression() if task == "scores" else LogisticRegression(C=1e4)).fit(singles[0], labels)
    fitted = [(each * line.coef_.item() + line.intercept_.item()).astype(np.float32) for each in singles]
    return [np.hstack([-each, each]) / 2 for each in fitted] if task == "classes" else fitted


def side_by_side(
    teacher: Teacher,
    student: Callable[[Pairs], np.ndarray],
    validation: Dataset,
    outputs: Any,
    metrics: dict[str, float],
) -> str:
    """Quality and speed of both on validation, given the teacher's `outputs` and the student's `metrics`."""
    teachers, sample = measure_on(validation, outputs), pairs_of(validation)[:1000]
    quality = [
        [name, f"{teachers[name]:.4g}", f"{value:.4g}"] for name, value in metrics.items() if name in teachers
    ]
    speeds = [f"{pairs_per_second(run, sample):,.0f}" for run in (teacher.run, student)]
    return table([["", "teacher", "student"], *quality, ["pairs/s", *speeds]])
