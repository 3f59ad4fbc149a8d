"""Pairs one at a time, for input of any size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..tables.options import ReadOptions
from ..tables.table import Table
from ..terminal import printable
from .columns import Columns, choose_columns, read_pairs
from .sources import find_splits, only_split, scoring_order


@dataclass
class PairStream:
    """Gives `(text, text_pair, row)` for each row, once. `row` has a value for each of `names`."""

    table: Table
    columns: Columns
    paths: list[Path]  # the source's files, of every split

    @property
    def names(self) -> list[str]:
        return self.table.names

    @property
    def origin(self) -> str:
        return printable(f"{self.table.source}: {self.columns.described(self.table)}")

    def __iter__(self) -> Iterator[tuple[str, str, Sequence[Any]]]:
        return (row[1:] for row in read_pairs(self.table, self.columns))


@contextmanager
def open_pairs(source: Any, options: ReadOptions) -> Iterator[PairStream]:
    """Open what `load_pairs` takes, or `-` for standard input. Of several splits, test is the default."""
    splits = find_splits(source, options)
    paths = [path for split in splits.values() for path in split.paths]
    with splits[only_split(scoring_order(splits)[0])].open() as table:
        yield PairStream(table, choose_columns(table, options, labelled=False), paths)
