"""Learning from a teacher: what its outputs ask of the student, and how the two compare in the end."""

import logging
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
from .teacher_pairs import with_rows
from .teachers import Run, Teacher, pairs_per_second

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

    further = splits.further or Pairs([], [])
    rows = [*train, *validation, *further]
    asked = teacher.outputs(rows, cache)[:, columns] if PartialState().is_main_process else None
    (outputs,) = broadcast_object_list([asked])
    if train.task:
        outputs = on_the_labels_scale(train, outputs)
    on_train, on_validation, on_further = np.split(outputs, np.cumsum([len(train), len(validation)]))
    if not train.task:
        train = labelled_by(teacher, train, on_train)
    if not validation.task:
        logger.info("The validation rows have no labels, so the metrics show agreement with the teacher.")
        validation = labelled_by(teacher, validation, on_validation)
    assert train.task
    train = with_rows(train, further, labels_from(on_further, train.task))
    return Lesson(
        teacher,
        replace(splits, train=train, validation=validation, further=None),
        targets=np.concatenate([on_train, on_further]),
        teachers_metrics={} if splits.searches else measure(validation, on_validation),
        own_task=None if splits.train.task else teacher.task,
        labelled_validation=not splits.validation.task,
    )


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
    task = teacher.task if teacher.task.kind == "classes" else Task("scores")
    return replace(pairs, task=task, labels=labels_from(outputs, task))


def labels_from(outputs: np.ndarray, task: Task) -> np.ndarray:
    if task.kind == "scores":
        return outputs[:, 0].astype(np.float64)
    return task.decide(task.activate(outputs), 0.5 if task.kind == "ranking" else None)


def on_the_labels_scale(train: Pairs, outputs: np.ndarray) -> np.ndarray:
    """A single output has a scale of its own. A line maps it to the labels, whose rows come first."""
    assert train.task
    if outputs.shape[1] > 1 and train.task.kind == "classes":
        return outputs
    single = outputs if outputs.shape[1] == 1 else np.diff(outputs, axis=1)
    line = LinearRegression() if train.task.kind == "scores" else LogisticRegression(alpha=1e-4)
    line.fit(single[: len(train)], train.labels)
    fitted = (single * line.coef_.item() + line.intercept_.item()).astype(np.float32)
    return np.hstack([-fitted, fitted]) / 2 if train.task.kind == "classes" else fitted
