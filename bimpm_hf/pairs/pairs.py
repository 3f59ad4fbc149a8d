"""One split of pairs, in memory."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..label_names import match_labels, polarity
from ..tables.records import Fields
from ..task import Task

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Iterating gives `(text, text_pair)`. Without labels there is no task."""

    texts: list[str]
    text_pairs: list[str]
    task: Task | None = None
    labels: np.ndarray | None = None  # int64 places in `task.names`, or float64 scores
    groups: np.ndarray | None = None  # for ranking and grades, the number of each row's question
    groups_guessed: bool = False  # they come from repeated first texts alone, so ranking is not certain
    fields: Fields | None = None  # where the texts were records
    origin: str = "the data"  # one line: which file or split, columns and task were taken
    are_matches: bool = False  # the user or the layout says so; any negatives are then beside the point
    collection: Callable[[], list[str]] = list  # gives the whole table that the second texts come from

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return zip(self.texts, self.text_pairs, strict=True)

    @property
    def is_labelled(self) -> bool:
        return self.task is not None

    def all_say_yes(self) -> bool:
        if self.task is None or self.labels is None or self.task.kind == "scores":
            return False
        present = np.unique(self.labels)
        return len(present) == 1 and len(self.task.names) <= 2 and polarity(self.task.names[present[0]]) > 0

    def select(self, rows: Any) -> Pairs:
        """The rows that an array of numbers, a mask or a slice picks."""
        rows = np.arange(len(self))[rows]
        labels, groups = (None if values is None else values[rows] for values in (self.labels, self.groups))
        texts, text_pairs = ([side[row] for row in rows.tolist()] for side in (self.texts, self.text_pairs))
        return replace(self, texts=texts, text_pairs=text_pairs, labels=labels, groups=groups)

    def without_empty_texts(self) -> Pairs:
        """Leaves out, and counts, the rows of which a side is blank: they say nothing about matching."""
        filled = [bool(text.strip() and text_pair.strip()) for text, text_pair in self]
        if all(filled):
            return self
        logger.warning("Left out %d of %d rows that have an empty text.", filled.count(False), len(self))
        return self.select(filled)

    def relabelled(self, names: Sequence[str]) -> Pairs:
        """The same classes, numbered and spelled as in a model's `names`."""
        assert self.task is not None and self.labels is not None
        present, places = np.unique(self.labels, return_inverse=True)
        numbers = np.array(match_labels([self.task.names[each] for each in present], names), np.int64)
        return replace(self, task=replace(self.task, names=tuple(names)), labels=numbers[places])
