"""Pairs one at a time, for input of any size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..tables.options import ReadOptions
from ..tables.table import Table
from .columns import Columns, choose_columns, read_pairs
from .sources import find_splits


@dataclass
class PairStream:
    """Gives `(text, text_pair, row)` for each row, once. `row` has a value for each of `names`."""

    table: Table
    columns: Columns

    @property
    def names(self) -> list[str]:
        return self.table.names

    def __iter__(self) -> Iterator[tuple[str, str, Sequence[Any]]]:
        return (row[1:] for row in read_pairs(self.table, self.columns))


@contextmanager
def open_pairs(source: Any, **options: Any) -> Iterator[PairStream]:
    """Open what `load_pairs` takes, or `-` for standard input. Of several splits, test is the default."""
    chosen = ReadOptions(**options)
    splits = find_splits(source, chosen)
    split = next(name for name in ("test", "validation", *splits) if name in splits)
    with splits[split]() as table:
        yield PairStream(table, choose_columns(table, chosen, labelled=False))
