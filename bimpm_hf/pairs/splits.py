"""Reading the splits of a source as `Pairs`, with the decisions that they share."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np

from ..errors import InputError, listed
from ..tables.column_names import words_of
from ..tables.options import ReadOptions
from ..tables.table import Table, as_text
from ..task import Task
from ..terminal import printable
from .columns import Columns, choose_columns, read_pairs, require_fields, same_columns
from .labels import LabelColumn, Labels, decide_labels
from .pairs import Pairs
from .record_columns import side_text
from .sources import open_source
from .triplets import as_pair_rows

logger = logging.getLogger(__name__)

RANKING_CANDIDATES = 4  # the median for a question, from which data without question ids is ranking
GRADES = {"relevance", "grade"}
ALL_MATCH = Task("classes", ("0", "1"))


@dataclass
class WrittenSplit:
    """A split before it is known what its labels mean."""

    table: Table
    columns: Columns
    texts: list[str] = field(default_factory=list)
    text_pairs: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)  # each row's question id, or else its first text
    places: dict[str, str] = field(default_factory=dict)  # where each label first occurs
    dropped: Counter[str] = field(default_factory=Counter)  # rows without a label, by what they had instead
    are_matches: bool = False

    def collection(self) -> list[str]:
        return [side_text(self.table, 0, cells, self.columns.text_pair) for cells in self.table.spare_rows]


def read_splits(source: Any, options: ReadOptions, known: Task | None = None) -> dict[str, Pairs]:
    """With `known`, a model's task, the labels come in that model's terms."""
    with open_source(source, options) as opened:
        return as_pairs(read_written(opened.splits, options), options, known)


def read_written(tables: dict[str, Callable[[], Table]], options: ReadOptions) -> dict[str, WrittenSplit]:
    splits: dict[str, WrittenSplit] = {}
    for name, open_table in tables.items():
        table = open_table()
        if unfolded := as_pair_rows(table, options):
            split = splits[name] = _read(*unfolded)
            if "0" not in split.places:
                columns = replace(split.columns, label=None)
                splits[name] = replace(split, columns=columns, labels=[], places={}, are_matches=True)
            continue
        first = next((split for split in splits.values() if split.columns.label is not None), None)
        columns = (first and same_columns(table, first.table, first.columns)) or choose_columns(
            table, options
        )
        if splits:
            require_fields(table, columns, options)
        else:
            options = replace(options, fields=columns.fields)
        splits[name] = _read(table, columns)
    return splits


def _read(table: Table, columns: Columns) -> WrittenSplit:
    split = WrittenSplit(table, columns)
    for number, text, text_pair, cells in read_pairs(table, columns):
        split.texts.append(text)
        split.text_pairs.append(text_pair)
        if columns.label is not None:
            label = table.text(number, cells[columns.label])
            split.labels.append(label)
            if label not in split.places:
                split.places[label] = table.place(number)
        question_id = columns.group is not None and as_text(cells[columns.group]).strip()
        split.questions.append(question_id or text.strip())
    return split


def as_pairs(
    splits: dict[str, WrittenSplit], options: ReadOptions, known: Task | None = None
) -> dict[str, Pairs]:
    if options.task == "matches":
        plain = as_pairs(splits, replace(options, task=None, group=None))
        return {name: _as_matches(splits[name], pairs) for name, pairs in plain.items()}
    column = _label_column(list(splits.values()))
    labels = decide_labels(column, options, known)
    labelled = [split for split in splits.values() if not labels.values.keys().isdisjoint(split.places)]
    has_questions = bool(labelled) and _has_questions(labelled[0], labels, options, column)
    if has_questions and labels.task.kind == "classes":
        labels = replace(labels, task=replace(labels.task, kind="ranking"))
    read = {name: _pairs(split, labels, options, has_questions) for name, split in splits.items()}
    return {
        name: _as_matches(splits[name], pairs) if splits[name].are_matches else pairs
        for name, pairs in read.items()
    }


def _as_matches(split: WrittenSplit, pairs: Pairs) -> Pairs:
    """Without a column of labels, every row is one."""
    if split.columns.label is None:
        pairs = replace(pairs, task=ALL_MATCH, labels=np.ones(len(pairs), np.int64))
    return replace(pairs, are_matches=True, origin=f"{_origin(split)}, task matches")


def _origin(split: WrittenSplit) -> str:
    return printable(f"{split.table.source}: {split.columns.described(split.table)}")


def _label_column(splits: list[WrittenSplit]) -> LabelColumn:
    column = LabelColumn()
    for split in reversed(splits):  # so that the first split has the last word
        if (position := split.columns.label) is not None:
            column.counts.append(Counter(split.labels))
            column.places |= split.places
            column.words = words_of(split.table.names[position])
            column.declared = split.table.class_names(position) or column.declared
            column.is_settled = _has_own_layout(split.table)
    return column


def _has_own_layout(table: Table) -> bool:
    """Whether the names and types are those that `load_pairs` gives, which say all about the task."""
    if table.names not in (["text", "text_pair", "label"], ["text", "text_pair", "label", "group"]):
        return False
    return bool(table.class_names(2)) or table.features.get("label") == {"dtype": "float64", "_type": "Value"}


def _has_questions(split: WrittenSplit, labels: Labels, options: ReadOptions, column: LabelColumn) -> bool:
    """Whether the rows are candidates for questions: to be ranked if there are two labels, else graded."""
    task, are_grades = labels.task, labels.task.kind == "scores"
    asked = options.task == "ranking" or (options.task != "classes" and options.group is not None)
    if asked and len(task.names) != 2 and (options.task == "ranking" or not are_grades):
        found = "scores" if are_grades else listed(task.names)
        raise InputError(
            f"Ranking needs two label values, found {found}; use `task='classes'` or `task='scores'`."
        )
    if asked or options.task == "classes" or not (are_grades or len(task.names) == 2):
        return asked
    rows = zip(split.questions, split.labels, strict=True)
    candidates = Counter(key for key, label in rows if key and label in labels.values).values() or [1]
    if split.columns.group is not None:
        return column.is_settled or max(candidates) > 1
    if column.is_settled or split.columns.fields or (are_grades and GRADES.isdisjoint(column.words)):
        return False
    return median(candidates) >= RANKING_CANDIDATES


def _pairs(split: WrittenSplit, labels: Labels, options: ReadOptions, has_questions: bool) -> Pairs:
    """Rows without a label are dropped, but a split with no label at all keeps its rows."""
    origin = _origin(split)
    pairs = Pairs(split.texts, split.text_pairs, fields=split.columns.fields, origin=f"{origin}, no labels")
    if split.table.spare_rows:
        pairs = replace(pairs, collection=split.collection)
    if labels.values.keys().isdisjoint(split.places):
        return pairs
    task = labels.task
    values = np.array([labels.values.get(label, 0) for label in split.labels])
    values = values.astype(np.float64 if task.kind == "scores" else np.int64)
    pairs = replace(pairs, task=task, labels=values, origin=f"{origin}, task {task.kind}")
    if has_questions:
        numbers: dict[str, int] = {}
        groups = np.array([numbers.setdefault(question, len(numbers)) for question in split.questions])
        guessed = split.columns.group is None and options.task is None
        pairs = replace(pairs, groups=groups, groups_guessed=guessed)
    split.dropped = Counter(label for label in split.labels if label not in labels.values)
    if not split.dropped:
        return pairs
    logger.warning(
        "%s: dropped %d of %d rows that have no label (%s); `unlabelled=` overrides that.",
        *(printable(split.table.source), split.dropped.total(), len(pairs), listed(split.dropped)),
    )
    return pairs.select([label in labels.values for label in split.labels])
