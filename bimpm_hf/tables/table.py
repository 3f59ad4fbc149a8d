"""What every format is read into: named columns and a stream of numbered rows."""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, islice
from numbers import Real
from typing import Any

from ..errors import InputError, listed, shown
from .options import position_of

MAX_CELL_LENGTH = 1_000_000
SAMPLE_ROWS = 1000
SURROGATE = re.compile("[\ud800-\udfff]")
ABSENT: Any = object()  # stands where a short row has no field, or a record no key

Row = tuple[int, Sequence[Any]]  # the number of its line in the source, and its cells


@dataclass
class Table:
    source: str
    names: list[str]
    rows: Iterator[Row]
    unit: str = "row"  # what the rows' numbers count
    has_header: bool = True
    has_records: bool = False  # a record may leave out its label, while a short row is a broken one
    features: dict[str, Any] = field(default_factory=dict)  # column types, where `datasets` stored them
    description: str = ""  # a `Dataset`'s
    facts: dict[str, str] = field(default_factory=dict)  # what was decided, for `bimpm inspect`
    spare_rows: Sequence[Sequence[Any]] = ()  # where it joins two tables, a row for each record of the second

    def __post_init__(self) -> None:
        first, self.rows = look_ahead(self.rows)
        self.sample = [cells for _, cells in first]
        self.width = len(self.names)  # of the source's own columns, which `find` may add to

    def find(self, wanted: str | int) -> int | None:
        """A column's position. `a.b` is the key b of the objects in a column a, and becomes a column."""
        position = position_of(wanted, self.names)
        outer, dot, key = str(wanted).rpartition(".")
        if position is not None or not dot or (holder := self.find(outer)) is None:
            return position
        if not any(isinstance(cells[holder], Mapping) and key in cells[holder] for cells in self.sample):
            return None
        return self.unnested(holder, key)

    def unnested(self, holder: int, key: Any) -> int:
        """The position of a column, added if need be, for one key of the objects in another."""

        def extended(cells: Sequence[Any]) -> list[Any]:
            return [*cells, cells[holder].get(key) if isinstance(cells[holder], Mapping) else None]

        if (name := f"{self.names[holder]}.{key}") not in self.names:
            self.names = [*self.names, name]
            self.sample = [extended(cells) for cells in self.sample]
            self.rows = ((number, extended(cells)) for number, cells in self.rows)
        return self.names.index(name)

    def position(self, wanted: str | int, option: str) -> int:
        if (position := self.find(wanted)) is None:
            raise InputError(
                f"{self.source} has no column {wanted!r}; give {option} names or 0-based positions "
                f"among {listed(self.names[: self.width])}."
            )
        return position

    def class_names(self, position: int) -> list[str]:
        """Those of a `ClassLabel` column."""
        feature = self.features.get(self.names[position])
        return feature["names"] if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" else []

    def place(self, number: int) -> str:
        return f"{self.source}, {self.unit} {number}"

    def text(self, number: int, cell: Any) -> str:
        """A cell that is read as a text or a label."""
        if type(cell) is not str:
            if is_nested(cell):
                raise InputError(
                    f"{self.place(number)}: expected one text or label, found {shown(cell)}; "
                    "give each pair a row of its own, or choose other `columns=`."
                )
            return as_text(cell)
        if len(cell) > MAX_CELL_LENGTH:
            raise InputError(
                f"{self.place(number)}: a cell may hold {MAX_CELL_LENGTH:,} characters, "
                f"and one has {len(cell):,}; shorten it."
            )
        if cell.isascii():
            return cell
        if SURROGATE.search(cell):
            raise InputError(f"{self.place(number)}: {shown(cell)} holds half a surrogate pair; mend it.")
        return cell.lstrip("\ufeff")  # files joined with `paste` have byte-order marks inside a row


def look_ahead(rows: Iterator[Any]) -> tuple[list[Any], Iterator[Any]]:
    """The first rows, and an iterator that still gives all of them."""
    first = list(islice(rows, SAMPLE_ROWS))
    return first, chain(first, rows)


def is_nested(cell: Any) -> bool:
    return isinstance(cell, Sized) and not isinstance(cell, str)


def as_text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if cell is None or cell is ABSENT or (isinstance(cell, Real | datetime.date) and cell != cell):
        return ""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()  # a spreadsheet stores a typed date as its midnight
    return str(cell)
