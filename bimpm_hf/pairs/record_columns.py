"""Sides of several fields: columns marked like `left_name` or `name_2`, or the keys of two objects."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

from ..tables import column_names as vocabulary
from ..tables.column_names import SIDE_MARKS, TWIN_MARKS, names_a_key, words_of
from ..tables.records import Fields, joined
from ..tables.table import Table
from .column_contents import Column
from .column_guesses import USUAL_STEMS, has_a_query, twins

Side = dict[str, int]  # the position of each field, by its name without the side's mark
Sides = tuple[Side, Side]


def side_text(table: Table, number: int, cells: Sequence[Any], positions: list[int]) -> str:
    if len(positions) == 1:
        return table.text(number, cells[positions[0]])
    return table.text(number, joined(cells[position] for position in positions))


def guess_records(table: Table, columns: list[Column]) -> Sides | None:
    """Each side's fields but its ids, those that both have in the same order. Two known texts win."""
    (first, second), is_explicit = _marked(table, columns)
    marked = {*first.values(), *second.values()}
    first, second = (_without_ids(table, side) for side in (first, second))
    second = {
        name: second[name] for known in first for name in second if words_of(name) == words_of(known)
    } | second
    if not (first and second):
        return None
    name = table.names[next(iter(first.values()))]
    if len(first) + len(second) == 2 and name in table.names[: table.width] and "ltable" not in name:
        return None  # two plain columns
    others = [column for column in columns if column.position not in marked and column.may_hold_text()]
    texts = twins([column for column in (others if is_explicit else columns) if column.may_hold_text()])
    if texts and USUAL_STEMS.issuperset({*texts[0].words} & {*texts[1].words}):
        return None
    fields = [Column(table, position) for position in first.values()]
    if has_a_query(others, fields) or all(field.is_numeric and not field.is_nested for field in fields):
        return None
    if not is_explicit and sum(column.holds_prose() for column in others) > 1:
        return None
    return first, second


def known_sides(
    table: Table, columns: list[Column], fields: Fields | None, partly: bool = False
) -> Sides | None:
    """Where the table has a model's fields, if it has them all or `partly` allows fewer."""
    if not fields:
        return None
    marked, _ = _marked(table, columns)
    found: Sides = ({}, {})
    for side in (0, 1):
        for name in fields[side]:
            position = _field(marked[side], name)
            if position is None and name not in fields[1 - side] and not name.isdecimal():
                position = table.find(name)
            if position is not None:
                found[side][name] = position
            elif not partly:
                return None
    return found


def named_side(table: Table, columns: list[Column], wanted: str | int, side: int) -> Side:
    """One entry of `columns=`: columns or fields with + between them. A column of objects is their fields."""
    marked = _marked(table, columns)[0]
    field_at = {position: name for each in marked for name, position in each.items()}
    found: Side = {}
    for name in [wanted] if table.find(wanted) is not None else str(wanted).split("+"):
        position = table.find(name)
        position = _field(marked[side], str(name)) if position is None else position
        column = Column(table, table.position(name, "`columns=`") if position is None else position)
        field = field_at.get(column.position, column.name)
        if column.keys:
            found |= _without_ids(table, _keys(table, column))
        else:
            found[column.name if field in found else field] = column.position
    return found


def _marked(table: Table, columns: list[Column]) -> tuple[Sides, bool]:
    """The two sides under the marks that fit most columns, and whether those can only mean two records."""
    objects = [column for column in columns if column.keys and vocabulary.LABEL.isdisjoint(column.words)]
    if len(objects) > 2:  # the records have keys in common
        objects = [
            one
            for one in objects
            if any({*one.keys} & {*other.keys} for other in objects if other is not one)
        ]
    if len(objects) == 2:
        seconds = vocabulary.SECOND | {mark for _, mark in TWIN_MARKS if mark != "1"}
        objects.sort(key=lambda column: not seconds.isdisjoint(column.words))
        return (_keys(table, objects[0]), _keys(table, objects[1])), False
    best: tuple[Sides, bool] = ({}, {}), False
    for marks, end in product(TWIN_MARKS, (0, -1)):
        first, second = (_with_mark(columns, mark, end) for mark in marks)
        if marks not in SIDE_MARKS:  # `x_ray` and `label1` are no fields
            shared = {*map(words_of, first)} & {*map(words_of, second)} - {("label",), ("score",)}
            first, second = (
                {name: at for name, at in side.items() if words_of(name) in shared}
                for side in (first, second)
            )
        if first and second and len(first) + len(second) > sum(map(len, best[0])):
            best = (first, second), marks in SIDE_MARKS and end == 0
    return best


def _with_mark(columns: list[Column], mark: str, end: int) -> Side:
    """The columns whose first or last word is the mark."""
    pattern = re.compile(rf"^[\W_]*{mark}[\W_]*" if end == 0 else rf"[\W_]*{mark}[\W_]*$", re.IGNORECASE)
    marked = [column for column in columns if len(column.words) > 1 and column.words[end] == mark]
    return {pattern.sub("", column.name): column.position for column in marked}


def _keys(table: Table, column: Column) -> Side:
    return {str(key): table.unnested(column.position, key) for key in column.keys}


def _without_ids(table: Table, side: Side) -> Side:
    return {
        name: at for name, at in side.items() if not (names_a_key(name) or Column(table, at).holds_vectors)
    }


def _field(side: Side, wanted: str) -> int | None:
    return next((position for name, position in side.items() if words_of(name) == words_of(wanted)), None)
