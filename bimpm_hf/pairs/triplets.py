"""Rows of a query, its positives and its negatives, as a row for each pair."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..errors import InputError, listed
from ..tables import column_names as vocabulary
from ..tables.options import ReadOptions, as_list
from ..tables.records import record_text
from ..tables.table import Row, Table, is_nested
from .column_contents import Column, columns_of
from .columns import Columns, labelled_columns

POSITIVE = {"positive", "positives", "pos"}
MATCH = {"match", "duplicate", "paraphrase"}  # these also name labels, so only texts count
NEGATIVE = {"negative", "negatives", "neg"}
QUERY = {"query", "anchor", "question"}
BESIDE = vocabulary.TEXT | vocabulary.SECOND | {"hard", "passages", "documents", "docs", "ctxs", "question"}


def as_pair_rows(table: Table, options: ReadOptions) -> tuple[Table, Columns] | None:
    """None unless the columns' names say which texts match."""
    columns = columns_of(table)
    if options.columns is not None:
        found = [table.find(name) for name in as_list(options.columns)]
        columns = [Column(table, position) for position in found if position is not None]
        if len(columns) < len(found):
            return None
    negatives = [column for column in columns if _holds(column, NEGATIVE)]
    positives = [column for column in columns if _holds(column, POSITIVE | MATCH)]
    if not any(column.values or column.is_nested for column in positives + negatives):
        return None
    labelled = labelled_columns(table, options)
    are_lists = any(column.is_nested for column in negatives)  # beside these, other columns are only notes
    if labelled and not are_lists and labelled.label not in [column.position for column in negatives]:
        return None
    others = [
        column
        for column in columns
        if column not in positives + negatives and column.may_hold_text() and not column.is_numeric
        if column.holds_prose() or column.is_named(QUERY | vocabulary.TEXT | vocabulary.SECOND)
    ]
    queries = [column for column in others if column.is_named(QUERY)] or others[: None if positives else 1]
    positives = positives or [column for column in others if column not in queries]
    is_clear = len(positives) == 1 or all(_holds(column, POSITIVE) for column in positives)
    if not (len(queries) == 1 and positives and is_clear):
        if not negatives:
            return None
        raise InputError(
            f"Expected a query, its positives and any negatives in {table.source}, which has "
            f"{listed(table.names)}; name them, as in `columns='QUERY,POSITIVE,NEGATIVE'`."
        )
    names = [queries[0].name, ", ".join(column.name for column in positives + negatives), "label"]
    rows = _pair_rows(table, queries[0], {"1": positives, "0": negatives})
    spare_rows = [[None, cells[positives[0].position]] for cells in table.spare_rows]
    roles = {"query": queries, "positives": positives, "negatives": negatives}
    facts = table.facts | {role: listed(column.name for column in found) for role, found in roles.items()}
    unfolded = replace(table, names=names, rows=rows, features={}, facts=facts, spare_rows=spare_rows)
    return unfolded, Columns([0], [1], label=2, group=0)


def _holds(column: Column, kinds: set[str]) -> bool:
    """Whether the column is named like `negative_1` or `positive_passages`, and holds texts."""
    words = {word for word in column.words if not word.isdecimal()}
    if not (words & kinds and words <= kinds | BESIDE):
        return False
    if column.is_nested:
        return not column.holds_vectors
    return not (column.is_numeric or column.holds_known_labels())


def _pair_rows(table: Table, query: Column, by_label: dict[str, list[Column]]) -> Iterator[Row]:
    for number, cells in table.rows:
        for label, columns in by_label.items():
            texts = [
                table.text(number, each) for column in columns for each in _items(cells[column.position])
            ]
            # A spare column of negatives is often empty. A missing positive is counted as an empty text.
            for text in [text for text in texts if text.strip()] or [""] * (label == "1"):
                yield number, [cells[query.position], text, label]


def _items(cell: Any) -> list[Any]:
    items = cell if is_nested(cell) and not isinstance(cell, Mapping) else [cell]
    return [_passage(item) if isinstance(item, Mapping) else item for item in items]


def _passage(item: Mapping[str, Any]) -> str:
    return record_text(item, [name for name in ("title", "text") if name in item] if "text" in item else None)
