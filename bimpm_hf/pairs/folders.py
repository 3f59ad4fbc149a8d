"""Which files of a folder make each split."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError, listed
from ..tables.formats import open_file
from ..tables.options import ReadOptions
from ..tables.table import Row, Table
from .split_names import SPLITS, role_of

DATA_SUFFIXES = {
    *("csv", "tsv", "tab", "txt", "dat", "data", "json", "jsonl", "ndjson", "parquet", "pq", "xlsx", "xlsm"),
    *("gz", "bz2", "xz", "zip", ""),
}
# A part of Spark's, -00000-of-00002 with or without a hash, or a last number that is no version.
SHARD = re.compile(r"^part[-.][\w-]+|-\d+-of-\d+(-[0-9a-f]+)?|(?<![-_.]v)\d+(?=\.\D+$)")


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Files of one role that are no shards, such as dev_easy and dev_hard, keep their names."""
    files = [*_data_files(folder), *_data_files(folder / "data")]
    by_role = defaultdict(list)
    for path in files:
        if role := role_of(path.name):
            by_role[role].append(path)
    for inner in sorted(folder.glob("*")):  # such as train/ and train.parquet/
        if (role := SPLITS.get(inner.stem.lower())) and (parts := _data_files(inner)):
            by_role[role] += parts
    if not by_role and files and all(SHARD.match(path.name) for path in files):
        by_role["train"] = files
    if not by_role:
        raise InputError(
            f"{folder} has no data files with train, validation, dev or test in their names; "
            "name them so, or give the path of one file."
        )
    splits: dict[str, list[Path]] = {}
    for role, paths in by_role.items():
        tables = defaultdict(list)
        for path in paths:
            tables[SHARD.sub("", path.name)].append(path)
        names = [role] if len(tables) == 1 else [name.split(".")[0] for name in tables]
        if len(tables) > 1 and (role == "train" or len({*filter(role_of, names)}) < len(tables)):
            raise InputError(
                f"{folder} has several files for one split ({listed(path.name for path in paths)}); "
                f"keep one, number them as {role}-1 and {role}-2 to join them, or give the path of one file."
            )
        splits |= dict(zip(names, tables.values(), strict=True))
    return splits


def _data_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.glob("*"))
        if path.is_file() and not path.name.startswith((".", "_", "~$"))
        if path.suffix[1:].lower() in DATA_SUFFIXES or path.suffix[1:] in SPLITS
    ]


@contextmanager
def open_shards(paths: list[Path], options: ReadOptions) -> Iterator[Table]:
    if len(paths) > 1:  # Spark leaves empty parts
        paths = [path for path in paths if path.stat().st_size] or paths

    def rows(table: Table, first: Iterator[Row], later: list[Path]) -> Iterator[Row]:
        yield from first
        for path in later:
            with open_file(path, options) as shard:
                if shard.names != table.names:
                    raise InputError(
                        f"{shard.source} has other columns than {table.source}; make them agree."
                    )
                table.source = shard.source
                yield from shard.rows
        if later:
            table.source = f"{len(paths)} files up to {table.source}"

    for position, path in enumerate(paths, 1):
        with open_file(path, options) as table:
            if table.sample or position == len(paths):
                table.rows = rows(table, table.rows, paths[position:])
                yield table
                return
