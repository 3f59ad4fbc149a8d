"""Learning from a teacher: what its outputs ask of the student, and how the two compare in the end."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from sklearn.linear_model import LinearRegression, LogisticRegression

from ..errors import InputError, listed
from ..evaluation.metrics import measure
from ..label_names import match_labels
from ..pairs.pairs import Pairs
from ..task import Task
from ..terminal import table
from .splits import Splits
from .teachers import Run, Teacher

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lesson:
    """
    Attributes:
        splits: The data, labelled by the teacher where it had no labels.
        targets: The logits that the student should give for the training rows.
        teachers_metrics: On the validation rows.
        own_task: The teacher's, if the student has no labels to learn another from.
    """

    teacher: Teacher
    splits: Splits
    targets: np.ndarray
    teachers_metrics: dict[str, float]
    own_task: Task | None
    labelled_validation: bool  # by the teacher

    def side_by_side(self, student: Run, metrics: dict[str, float]) -> str:
        """Quality and speed of both on validation, given the student's `metrics`."""
        both = [name for name in metrics if name in self.teachers_metrics]
        quality = [[name, f"{self.teachers_metrics[name]:.4g}", f"{metrics[name]:.4g}"] for name in both]
        sample = list(self.splits.validation)[:1000]
        speeds = [f"{pairs_per_second(run, sample):,.0f}" for run in (self.teacher.run, student)]
        return table([["", "teacher", "student"], *quality, ["pairs/s", *speeds]])


def take_lesson(teacher: Teacher, splits: Splits, cache: Path) -> Lesson:
    train, validation = splits.train, splits.validation
    columns = columns_for(train.task, teacher)
    if not train.task and validation.task and teacher.task.kind == "classes":
        validation = validation.relabelled(teacher.task.names)  # as the student will name them

    asks = PartialState().is_main_process
    outputs = [
        teacher.outputs(list(part), cache)[:, columns] if asks else None for part in (train, validation)
    ]
    on_train, on_validation = broadcast_object_list(outputs)
    if train.task:
        on_train, on_validation = on_the_labels_scale(train, on_train, on_validation)
    else:
        train = labelled_by(teacher, train, on_train)
    if not validation.task:
        logger.info("The validation rows have no labels, so the metrics show agreement with the teacher.")
        validation = labelled_by(teacher, validation, on_validation)
    own_task = None if splits.train.task else teacher.task
    metrics = measure(validation, on_validation)
    return Lesson(teacher, Splits(train, validation), on_train, metrics, own_task, not splits.validation.task)


def columns_for(task: Task | None, teacher: Teacher) -> list[int]:
    """Which of the teacher's outputs stands for each of the data's classes."""
    outputs = teacher.task.outputs
    if task is None or (len(outputs) == 1 and len(task.names) <= 2):
        return list(range(len(outputs)))
    if task.kind == "scores" and len(outputs) == 2:
        return [0, 1]
    if task.kind == "scores" or len(outputs) == 1:
        wanted = "scores" if task.kind == "scores" else listed(task.names)
        raise InputError(f"The teacher gives {listed(outputs)}, but the labels are {wanted}; choose another.")
    return match_labels(task.names, outputs)


def labelled_by(teacher: Teacher, pairs: Pairs, outputs: np.ndarray) -> Pairs:
    """With the teacher's likeliest class, or with its one output as a score."""
    if teacher.task.kind == "classes":
        return replace(pairs, task=teacher.task, labels=outputs.argmax(axis=1))
    return replace(pairs, task=Task("scores"), labels=outputs[:, 0].astype(np.float64))


def on_the_labels_scale(train: Pairs, outputs: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
    """A single output has a scale of its own, so a line fitted on `train` maps it to the labels."""
    assert train.task
    if outputs.shape[1] > 1 and train.task.kind == "classes":
        return [outputs, other]
    singles = [each if each.shape[1] == 1 else np.diff(each, axis=1) for each in (outputs, other)]
    line = LinearRegression() if train.task.kind == "scores" else LogisticRegression(C=1e4)
    line.fit(singles[0], train.labels)
    fitted = [(each * line.coef_.item() + line.intercept_.item()).astype(np.float32) for each in singles]
    return [np.hstack([-each, each]) / 2 for each in fitted] if train.task.kind == "classes" else fitted


def pairs_per_second(run: Run, pairs: list[tuple[str, str]]) -> float:
    run(pairs[:8])
    start = time.perf_counter()
    run(pairs)
    return len(pairs) / (time.perf_counter() - start)
