"""The columns of the two sides, the label and the group: as given, or guessed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, listed, shown
from ..tables.options import ReadOptions, as_list
from ..tables.table import ABSENT, Table
from .column_contents import Column, columns_of
from .column_guesses import guess_label, guess_texts, is_group


@dataclass(frozen=True)
class Columns:
    """Positions in a row."""

    text: int
    text_pair: int
    label: int | None = None
    group: int | None = None

    def described(self, table: Table) -> str:
        text, text_pair = table.names[self.text], table.names[self.text_pair]
        label = "" if self.label is None else f", label {shown(table.names[self.label])}"
        return f"texts {text!r} and {text_pair!r}{label}"


def choose_columns(table: Table, options: ReadOptions, *, labelled: bool = True) -> Columns:
    """With `labelled=False`, only the texts are looked for."""
    if not table.sample:
        raise InputError(f"{table.source} has no rows; expected rows with two texts each.")
    columns, label, group = columns_of(table), None, None
    if options.columns is not None:
        wanted = as_list(options.columns)
        if len(wanted) not in (2, 3):
            raise InputError(
                f"`columns=` takes TEXT,TEXT_PAIR or TEXT,TEXT_PAIR,LABEL, not {listed(wanted)}."
            )
        chosen = [table.position(name, "`columns=`") for name in wanted[: 2 + labelled] if name is not None]
        if len(set(chosen)) < max(2, len(chosen)):
            raise InputError(f"`columns=` needs different columns, not {listed(wanted)}.")
        text, text_pair = chosen[:2]
        label = chosen[2] if chosen[2:] else None
    else:
        text, text_pair = (column.position for column in guess_texts(columns, table))
    others = [column for column in columns if column.position not in (text, text_pair)]
    if labelled and options.columns is None:
        label = guess_label(others, _references(table, text, text_pair), table)
    if labelled and options.group is not None:
        group = table.position(options.group, "`group=`")
    elif labelled:
        groups = (column.position for column in others if is_group(column, table, text))
        group = next((position for position in groups if position != label), None)
    return Columns(text, text_pair, label, group)


def _references(table: Table, *positions: int) -> list[str]:
    return [Column(table, position).reference for position in positions]


def same_columns(table: Table, earlier: Table, columns: Columns) -> Columns | None:
    """The columns that were chosen for an earlier split, if this one has them too."""
    if not table.has_header and table.names != earlier.names[: earlier.width]:
        return None

    text, text_pair, label, group = (
        None if position is None else table.find(earlier.names[position])
        for position in vars(columns).values()
    )
    if text is None or text_pair is None:
        return None
    if label is None:  # it may go by another name here
        new = [column for column in columns_of(table) if earlier.find(column.name) is None]
        label = guess_label(new, _references(table, text, text_pair), table)
    return Columns(text, text_pair, label, group)


def read_pairs(table: Table, columns: Columns) -> Iterator[tuple[int, str, str, Any]]:
    """Each row's number, its two texts and its cells."""
    needed = [columns.text, columns.text_pair]
    if columns.label is not None and not table.has_records:
        needed.append(columns.label)
    for number, cells in table.rows:
        if any(cell is ABSENT for cell in cells):
            for position in needed:
                if cells[position] is ABSENT:
                    raise InputError(
                        f"{table.place(number)}: there is no field for {table.names[position]!r}; "
                        "complete the row or remove it."
                    )
            cells = [None if cell is ABSENT else cell for cell in cells]
        text = table.text(number, cells[columns.text])
        yield number, text, table.text(number, cells[columns.text_pair]), cells
