"""Pairs one at a time, for input of any size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..tables.options import ReadOptions
from ..tables.table import Table
from ..terminal import printable
from .columns import Columns, choose_columns, read_pairs, require_fields
from .sources import open_source
from .split_names import only_split, scoring_order


@dataclass
class PairStream:
    """Gives `(text, text_pair, row)` for each row, once. `row` has a value for each of `names`."""

    table: Table
    columns: Columns
    paths: list[Path]  # the source's files, of every split

    @property
    def names(self) -> list[str]:
        return self.table.names[: self.table.width]

    @property
    def origin(self) -> str:
        return printable(f"{self.table.source}: {self.columns.described(self.table)}")

    def __iter__(self) -> Iterator[tuple[str, str, Sequence[Any]]]:
        rows, width = read_pairs(self.table, self.columns), self.table.width
        return ((text, text_pair, cells[:width]) for _, text, text_pair, cells in rows)


@contextmanager
def open_pairs(source: Any, options: ReadOptions) -> Iterator[PairStream]:
    """Open what `load_pairs` takes, or `-` for standard input. Of several splits, test is the default."""
    with open_source(source, options, whole_table=True) as opened:
        table = opened.splits[only_split(scoring_order(opened.splits)[0])]()
        columns = choose_columns(table, options, labelled=False)
        require_fields(table, columns, options)
        yield PairStream(table, columns, opened.paths)
