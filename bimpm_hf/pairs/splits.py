"""Reading all splits of a source, and making the decisions that they share."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from ..errors import InputError, listed
from ..tables.options import ReadOptions
from ..tables.table import Table, as_text
from .columns import Columns, choose_columns, read_pairs, same_columns
from .labels import Labels, decide_labels
from .sources import find_splits

logger = logging.getLogger(__name__)

RANKING_CANDIDATES = 4  # the median for a question, from which data without question ids is ranking


@dataclass
class Split:
    table: Table
    columns: Columns
    values: dict[str, list[Any]]  # the columns of the data set
    places: dict[str, str]  # where each label as written first occurs
    dropped: Counter[str] = field(default_factory=Counter)  # rows without a label, by what they had instead


@dataclass
class Pairs:
    splits: dict[str, Split]
    names: list[str] | None  # of the classes
    task: str | None  # None without labels


def read_splits(source: Any, options: ReadOptions, known: Sequence[str] | None = None) -> Pairs:
    splits: dict[str, Split] = {}
    for name, open_table in find_splits(source, options).items():
        with open_table() as table:
            first = next((split for split in splits.values() if split.columns.label is not None), None)
            columns = first and same_columns(table, first.table.names, first.columns)
            splits[name] = _read(table, columns or choose_columns(table, options))

    counts: Counter[str] = Counter()
    places: dict[str, str] = {}
    declared: list[str] = []
    for split in splits.values():
        if split.columns.label is not None:
            counts.update(split.values["label"])
            places = split.places | places
            declared = declared or split.table.class_names.get(split.table.names[split.columns.label], [])
    labels = decide_labels(counts, places, options, declared, known)
    for split in splits.values():
        _apply(labels, split)

    task = _task(labels, list(splits.values()), options)
    for split in splits.values():
        keys = split.values.pop("group")
        if task == "ranking":
            numbers: dict[str, int] = {}
            split.values["group"] = [numbers.setdefault(key, len(numbers)) for key in keys]
    return Pairs(splits, labels.names, task)


def _read(table: Table, columns: Columns) -> Split:
    texts, text_pairs, labels, groups = [], [], [], []
    places: dict[str, str] = {}
    for number, text, text_pair, cells in read_pairs(table, columns):
        texts.append(text)
        text_pairs.append(text_pair)
        if columns.label is not None:
            label = table.text(number, cells[columns.label])
            labels.append(label)
            if label not in places:
                places[label] = table.place(number)
        groups.append((columns.group is not None and as_text(cells[columns.group]).strip()) or text.strip())
    return Split(
        table, columns, {"text": texts, "text_pair": text_pairs, "label": labels, "group": groups}, places
    )


def _apply(labels: Labels, split: Split) -> None:
    """Put indices or scores for the labels as written. A split with no label at all keeps its rows."""
    written = split.values.pop("label")
    if labels.values.keys().isdisjoint(split.places):
        logger.info("%s has no labels.", split.table.source)
        return
    split.dropped = Counter(label for label in written if label not in labels.values)
    if split.dropped:
        kept = [row for row, label in enumerate(written) if label in labels.values]
        split.values = {name: [column[row] for row in kept] for name, column in split.values.items()}
        logger.warning(
            "%s: dropped %d of %d rows that have no label (%s); --unlabelled overrides that.",
            *(split.table.source, split.dropped.total(), len(written), listed(split.dropped)),
        )
    split.values["label"] = [labels.values[label] for label in written if label in labels.values]


def _task(labels: Labels, splits: list[Split], options: ReadOptions) -> str | None:
    if not labels.values:
        return None
    ranking_asked = options.task == "ranking" or (options.task is None and options.group is not None)
    if labels.names is None or len(labels.names) != 2:
        if ranking_asked:
            found = listed(labels.names) if labels.names else "scores"
            raise InputError(f"Ranking needs two label values, found {found}; use --task classes or scores.")
        return "scores" if labels.names is None else "classes"
    if options.task or ranking_asked:
        return options.task or "ranking"
    split = next(split for split in splits if "label" in split.values)
    candidates = Counter(filter(None, split.values["group"])).values() or [1]
    if split.columns.group is not None:
        return "ranking" if max(candidates) > 1 else "classes"
    return "ranking" if median(candidates) >= RANKING_CANDIDATES else "classes"
