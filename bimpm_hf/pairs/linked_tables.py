"""DeepMatcher's layout: splits that name, by id, the rows of two tables beside them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError, shown
from ..tables.column_names import names_a_key, words_of
from ..tables.formats import open_file
from ..tables.options import ReadOptions
from ..tables.table import Row, Table

# For each side: the prefix that its fields get, its file's name, and the name of the splits' column.
SIDES = [
    ("ltable", r"table_?[a1]|ltable", r"(ltable|left|table a|table 1) id|id (left|a|1)"),
    ("rtable", r"table_?[b2]|rtable", r"(rtable|right|table b|table 2) id|id (right|b|2)"),
]


def linked_files(folder: Path) -> list[Path]:
    """Both tables, or none."""
    paths = sorted(folder.glob("*[Tt]able*.*"))
    found = [[path for path in paths if re.match(rf"({name})\.", path.name, re.I)] for _, name, _ in SIDES]
    return [paths[0] for paths in found] if all(found) else []


def with_linked_records(table: Table, folder: Path, options: ReadOptions) -> Table:
    """A table of id pairs, with both records' fields added as `ltable_name` and so on."""
    spelled = [" ".join(words_of(name)) for name in table.names]
    keys = [at for _, _, key in SIDES for at, name in enumerate(spelled) if re.fullmatch(key, name)]
    if len(keys) != 2 or sum(not names_a_key(name) for name in table.names) > 2:
        return table
    for (prefix, _, _), path, key in zip(SIDES, linked_files(folder), keys, strict=False):
        names, records = records_by_id(path, options)
        table = replace(
            table,
            names=[*table.names, *(f"{prefix}_{name}" for name in names)],
            rows=_joined(table, key, records, path),
            spare_rows=[[*[None] * len(table.names), *record] for record in records.values()],
        )
    return table


def records_by_id(path: Path, options: ReadOptions) -> tuple[list[str], dict[str, list[Any]]]:
    """The names of a table's fields, and their values for each id."""
    with open_file(path, ReadOptions(encoding=options.encoding, header=True)) as table:
        key = next((key for key in map(table.find, ("id", "_id")) if key is not None), 0)
        records: dict[str, list[Any]] = {}
        for number, cells in table.rows:
            if (name := table.text(number, cells[key]).strip()) in records:
                raise InputError(f"{table.place(number)}: the id {shown(name)} is used twice; mend it.")
            records[name] = _without(cells, key)
    return _without(table.names, key), records


def _without(values: Sequence[Any], position: int) -> list[Any]:
    return [*values[:position], *values[position + 1 :]]


def _joined(table: Table, key: int, records: dict[str, list[Any]], path: Path) -> Iterator[Row]:
    for number, cells in table.rows:
        yield number, [*cells, *record_of(cells[key], records, path, table, number)]


def record_of(cell: Any, records: dict[str, Any], path: Path, table: Table, number: int) -> Any:
    """The one of the `records` from `path` that a cell in row `number` of `table` names."""
    if (name := table.text(number, cell).strip()) not in records:
        raise InputError(f"{table.place(number)}: {path.name} has no id {shown(name)}; mend or remove it.")
    return records[name]
