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
from .sources import open_source
from .split_names import only_split, scoring_order

logger = logging.getLogger(__name__)

RANKING_CANDIDATES = 4  # the median for a question, from which data without question ids is ranking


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


def read_splits(source: Any, options: ReadOptions, known: Task | None = None) -> dict[str, Pairs]:
    """With `known`, a model's task, the labels come in that model's terms."""
    with open_source(source, options) as opened:
        return as_pairs(read_written(opened.splits, options), options, known)


def read_scored_split(source: Any, options: ReadOptions, known: Task | None = None) -> Pairs:
    """The labelled split to measure a model on: a test split, else a validation split."""
    with open_source(source, options) as opened:
        tiers = scoring_order(opened.splits)
        for tier in tiers:
            written = read_written({name: opened.splits[name] for name in tier}, options)
            for split in written.values():
                require_fields(split.table, split.columns, options)
            splits = as_pairs(written, options, known)
            if labelled := [name for name, pairs in splits.items() if pairs.task]:
                return splits[only_split(labelled)]
    if training := [name for name in opened.splits if not any(name in tier for tier in tiers)]:
        raise InputError(
            f"Only a training split may have labels; give `split={training[0]!r}` to evaluate on it."
        )
    raise InputError(
        "The data has no labels to evaluate against; name their column with `columns=`, or use predict."
    )


def read_written(tables: dict[str, Callable[[], Table]], options: ReadOptions) -> dict[str, WrittenSplit]:
    splits: dict[str, WrittenSplit] = {}
    for name, open_table in tables.items():
        table = open_table()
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
    column = _label_column(list(splits.values()))
    labels = decide_labels(column, options, known)
    labelled = [split for split in splits.values() if not labels.values.keys().isdisjoint(split.places)]
    if labelled and _is_ranking(labelled[0], labels, options, column.is_settled):
        labels = replace(labels, task=replace(labels.task, kind="ranking"))
    return {name: _pairs(split, labels, options) for name, split in splits.items()}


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


def _is_ranking(split: WrittenSplit, labels: Labels, options: ReadOptions, is_settled: bool) -> bool:
    task = labels.task
    asked = options.task == "ranking" or (options.task is None and options.group is not None)
    if asked and len(task.names) != 2:
        found = "scores" if task.kind == "scores" else listed(task.names)
        raise InputError(
            f"Ranking needs two label values, found {found}; use `task='classes'` or `task='scores'`."
        )
    if asked or options.task or len(task.names) != 2:
        return asked
    rows = zip(split.questions, split.labels, strict=True)
    candidates = Counter(key for key, label in rows if key and label in labels.values).values() or [1]
    if split.columns.group is not None:
        return is_settled or max(candidates) > 1
    return not (is_settled or split.columns.fields) and median(candidates) >= RANKING_CANDIDATES


def _pairs(split: WrittenSplit, labels: Labels, options: ReadOptions) -> Pairs:
    """Rows without a label are dropped, but a split with no label at all keeps its rows."""
    origin = printable(f"{split.table.source}: {split.columns.described(split.table)}")
    pairs = Pairs(split.texts, split.text_pairs, fields=split.columns.fields, origin=f"{origin}, no labels")
    if labels.values.keys().isdisjoint(split.places):
        return pairs
    task = labels.task
    values = np.array([labels.values.get(label, 0) for label in split.labels])
    values = values.astype(np.float64 if task.kind == "scores" else np.int64)
    pairs = replace(pairs, task=task, labels=values, origin=f"{origin}, task {task.kind}")
    if task.kind == "ranking":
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
