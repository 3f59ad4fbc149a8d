"""The rows of an index: their values, their texts and their groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError, listed
from ..pairs.collection import Collection, read_collection, spelled_as
from ..runtime.sentences import number
from ..tables.table import as_text


@dataclass(frozen=True)
class Corpus:
    """A row's `corpus_id` is its place in these lists."""

    names: list[str] = field(default_factory=list)
    rows: list[Sequence[Any]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # that the texts come from
    groups: list[Any] | None = None
    group_column: str | None = None

    @classmethod
    def read(
        cls, source: Any, groups: Any, fields: Sequence[Sequence[str]], options: dict[str, Any]
    ) -> Corpus:
        """`groups` is a column's name, or a value for each row. Each of `fields` is a layout to expect."""
        is_column = isinstance(groups, str | int)
        found = read_with_fields(source, fields, options | {"group": groups if is_column else None})
        values: list[Any] | None = found.groups if is_column else None
        if groups is not None and not is_column:
            values = groups.tolist() if hasattr(groups, "tolist") else list(groups)
        if values is not None and len(values) != len(found):
            raise InputError(f"Expected a group for each of {len(found):,} rows, but got {len(values):,}.")
        values = values and [value if as_text(value).strip() else None for value in values]
        return cls(found.names, found.rows, found.texts, found.columns, values, found.group_column)

    def joined(self, more: Corpus) -> Corpus:
        if (self.groups is None) != (more.groups is None):
            fix = "leave out `groups=`" if self.groups is None else "give `groups=`"
            raise InputError(f"Either all rows of an index have groups or none has; {fix}.")
        # The same column may go by another name, or another spelling, in the new rows.
        ours = {name.casefold(): name for name in self.names}
        renamed = {name: ours.get(name.casefold(), name) for name in more.names}
        if len(more.columns) == len(self.columns):
            renamed |= dict(zip(more.columns, self.columns, strict=True))
        their_names = list(renamed.values())
        if len(set(their_names)) < len(their_names):
            their_names = more.names
        names = list(dict.fromkeys([*self.names, *their_names]))
        padding = [None] * (len(names) - len(self.names))
        rows = [[*row, *padding] for row in self.rows] if padding else self.rows
        added = [[*map(dict(zip(their_names, row, strict=True)).get, names)] for row in more.rows]
        groups = self.groups and self.groups + spelled_as(more.groups or [], self.groups)
        return replace(self, names=names, rows=[*rows, *added], texts=self.texts + more.texts, groups=groups)

    def bare(self) -> Corpus:
        """Without what it has worked out so far, so that equal rows pickle alike."""
        return replace(self)

    def described(self) -> str:
        empty = int((self.places < 0).sum())
        rows = f"{len(self.texts):,} rows of {listed(self.columns)}"
        return f"{rows}, {empty:,} of them empty" if empty else rows

    @cached_property
    def distinct(self) -> list[str]:
        """The texts that are not empty, in order of appearance. A shelf numbers them so."""
        return list(filter(None, dict.fromkeys(text.strip() for text in self.texts)))

    @cached_property
    def places(self) -> np.ndarray:
        """Each row's number among `distinct`, or -1 if it is empty."""
        return number(["", *(text.strip() for text in self.texts)])[1][1:] - 1

    @cached_property
    def by_text(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows sorted by their text's number, and where each text's rows begin."""
        rows = np.argsort(self.places, kind="stable")
        return rows, np.searchsorted(self.places[rows], np.arange(len(self.distinct) + 1))

    def rows_of(self, text: int) -> np.ndarray:
        rows, starts = self.by_text
        return rows[starts[text] : starts[text + 1]]

    @cached_property
    def answers(self) -> int:
        return len(set(map(self.answer_of, np.flatnonzero(self.places >= 0).tolist())))

    def answer_of(self, row: int) -> Any:
        """Rows with the same answer give one hit between them."""
        return (row,) if self.groups is None or self.groups[row] is None else self.groups[row]


def read_with_fields(source: Any, fields: Sequence[Sequence[str]], options: dict[str, Any]) -> Collection:
    if isinstance(source, Iterator):
        source = list(source)
    errors = []
    for expected in dict.fromkeys(map(tuple, fields)) or [None]:
        try:
            return read_collection(source, fields=expected, **options)
        except InputError as error:
            errors.append(error)
    raise errors[0]
