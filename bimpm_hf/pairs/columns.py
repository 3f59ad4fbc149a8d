"""The columns of the two sides, the label and the group: as given, as a model knows them, or guessed."""

import json
import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..errors import InputError, listed, shown
from ..tables.options import ReadOptions, as_list
from ..tables.records import Fields
from ..tables.table import ABSENT, Table
from ..tables.writing import unguarded
from .column_contents import Column, columns_of
from .column_guesses import guess_label, guess_texts, is_group
from .record_columns import Sides, guess_records, known_sides, named_side, side_text


@dataclass(frozen=True)
class Columns:
    """Positions in a row. A side has several if it is a record."""

    text: list[int]
    text_pair: list[int]
    label: int | None = None
    group: int | None = None
    fields: Fields | None = None  # the names that the records' fields have apart from this table

    def described(self, table: Table) -> str:
        text, text_pair = ("+".join(table.names[at] for at in side) for side in (self.text, self.text_pair))
        label = "" if self.label is None else f", label {shown(table.names[self.label])}"
        return f"texts {text!r} and {text_pair!r}{label}"


def choose_columns(table: Table, options: ReadOptions, *, labelled: bool = True) -> Columns:
    """With `labelled=False`, only the texts are looked for."""
    if not table.sample:
        raise InputError(f"{table.source} has no rows; expected rows with two texts each.")
    columns, label, group = columns_of(table), None, None
    sides: Sides | None
    if options.columns is not None:
        sides, label = _given(table, columns, as_list(options.columns), labelled)
    else:
        sides = known_sides(table, columns, options.fields) or guess_records(table, columns)
    if sides:
        text, text_pair = ([*side.values()] for side in sides)
    else:
        text, text_pair = ([column.position] for column in guess_texts(columns, table))
    is_record = options.columns is None or len(text + text_pair) > 2 or guess_records(table, columns)
    fields = [[*side] for side in sides] if sides and is_record else _stored_fields(table)

    # Fields that a model does not read are no labels either.
    unread = [at for side in (options.fields and guess_records(table, columns)) or () for at in side.values()]
    others = [column for column in columns if column.position not in text + text_pair + unread]
    if labelled and options.columns is None:
        label = guess_label(others, _references(table, text, text_pair), table)
    if labelled and options.group is not None:
        group = table.position(options.group, "`group=`")
    elif labelled:
        groups = (column.position for column in others if is_group(column, table, text[0]))
        group = next((position for position in groups if position != label), None)
    return Columns(text, text_pair, label, group, fields)


def labelled_columns(table: Table, options: ReadOptions) -> Columns | None:
    """The columns, if the table reads as labelled pairs."""
    with suppress(InputError):
        if (columns := choose_columns(table, options)).label is not None:
            return columns
    return None


def _given(
    table: Table, columns: list[Column], wanted: list[Any], labelled: bool
) -> tuple[Sides, int | None]:
    if len(wanted) not in (2, 3):
        raise InputError(f"`columns=` takes TEXT,TEXT_PAIR or TEXT,TEXT_PAIR,LABEL, not {listed(wanted)}.")
    first, second = (named_side(table, columns, wanted[side], side) for side in (0, 1))
    has_label = labelled and wanted[2:] not in ([], [None])
    label = table.position(wanted[2], "`columns=`") if has_label else None
    if [*first.values()] == [*second.values()] or label in (*first.values(), *second.values()):
        raise InputError(f"`columns=` needs different columns, not {listed(wanted)}.")
    return (first, second), label


def _references(table: Table, *sides: list[int]) -> list[str]:
    return ["+".join(Column(table, position).reference for position in side) for side in sides]


def _stored_fields(table: Table) -> Fields | None:
    """A result of `load_pairs` says which fields its texts were made of."""
    with suppress(ValueError, TypeError, KeyError):
        return json.loads(table.description)["record_fields"]
    return None


def require_fields(table: Table, columns: Columns, options: ReadOptions) -> None:
    """Refuse records with other fields than a model's. Plain texts pass, as they may be joined already."""
    if options.fields and options.columns is None and columns.fields != [[*side] for side in options.fields]:
        sides = known_sides(table, columns_of(table), options.fields, partly=True) or ({}, {})
        if columns.fields or any(sides):
            missing = {
                name
                for known, found in zip(options.fields, sides, strict=True)
                for name in known
                if name not in found
            }
            raise InputError(
                f"Expected records with the fields {listed(options.fields)}, but {table.source} lacks "
                f"{listed(sorted(missing))}; add that for both sides, even if empty, or give `columns=`."
            )


def same_columns(table: Table, earlier: Table, columns: Columns) -> Columns | None:
    """The columns that were chosen for an earlier split, if this one has them too."""
    if not table.has_header and table.names != earlier.names[: earlier.width]:
        return None

    def found(positions: Sequence[int | None]) -> list[Any]:
        return [None if position is None else table.find(earlier.names[position]) for position in positions]

    text, text_pair, (label, group) = map(
        found, (columns.text, columns.text_pair, (columns.label, columns.group))
    )
    if None in text + text_pair:
        return None
    if label is None:  # it may go by another name here
        new = [column for column in columns_of(table) if earlier.find(column.name) is None]
        label = guess_label(new, _references(table, text, text_pair), table)
    return Columns(text, text_pair, label, group, columns.fields)


def read_pairs(table: Table, columns: Columns) -> Iterator[tuple[int, str, str, Any]]:
    """Each row's number, its two texts and its cells."""
    needed = [side[0] for side in (columns.text, columns.text_pair) if len(side) == 1]
    if not table.has_records:
        needed = [*columns.text, *columns.text_pair, *([] if columns.label is None else [columns.label])]
    is_absent = partial(operator.is_, ABSENT)
    is_review = {"score", "label"} <= set(table.names)  # we wrote it, and guarded what looked like formulas
    for number, cells in table.rows:
        if any(map(is_absent, cells)):
            for position in needed:
                if cells[position] is ABSENT:
                    raise InputError(
                        f"{table.place(number)}: there is no field for {table.names[position]!r}; "
                        "complete the row or remove it."
                    )
            cells = [None if cell is ABSENT else cell for cell in cells]
        values = [*map(unguarded, cells)] if is_review else cells
        text = side_text(table, number, values, columns.text)
        yield number, text, side_text(table, number, values, columns.text_pair), cells
