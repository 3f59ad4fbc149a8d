"""Opening the splits of a source: a file, a folder, a Hub data set or an object in memory."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError, shown
from ..files import is_hub_id
from ..hub import asking_hub
from ..tables.column_names import words_of
from ..tables.formats import BATCH_ROWS, arrow_table
from ..tables.json_rows import records_in, records_table
from ..tables.options import ReadOptions
from ..tables.table import Table, as_text
from .beir import JUDGEMENTS, beir_files, with_texts
from .folders import open_shards, split_files
from .linked_tables import linked_files, with_linked_records
from .split_names import SPLITS, chosen_splits, role_of

SPLIT_COLUMN = {"split", "set", "subset", "partition"}


@dataclass
class Source:
    splits: dict[str, Callable[[], Table]]  # each can be opened once
    paths: list[Path]  # its files, of every split


@contextmanager
def open_source(source: Any, options: ReadOptions, *, whole_table: bool = False) -> Iterator[Source]:
    """Each split, or the one asked for. A `whole_table` is divided by its split column only to choose one."""
    name = name_of(source)
    data = _fetched(source)
    with ExitStack() as files:

        def table_of(part: Any, name: str) -> Table:
            if paths := _paths_in(part):
                table = files.enter_context(open_shards(paths, options))
                if beside := beir_files(paths[0].parent):
                    return with_texts(table, beside, options)
                return with_linked_records(table, paths[0].parent, options)
            return _object_table(name, part, options)

        if isinstance(data, Path) and data.is_dir():
            data = split_files(data / JUDGEMENTS if beir_files(data / JUDGEMENTS) else data)
        if isinstance(data, Mapping) and data and all(_is_split(*item) for item in data.items()):
            splits = {split: partial(table_of, data[split], f"split {split} of {name}") for split in data}
            paths = [path for part in data.values() for path in _paths_in(part)]
            yield Source(chosen_splits(splits, options.split), _with_linked(paths))
            return
        table = table_of(data, name)
        tables = (options.split or not whole_table) and _divided(table)
        if not tables:  # a lone table is `train`, unless it is asked for by the role in its name
            tables = {(options.split and role_of(Path(name).name)) or "train": table}
        chosen = chosen_splits(tables, options.split)
        yield Source(
            {split: partial(chosen.__getitem__, split) for split in chosen}, _with_linked(_paths_in(data))
        )


def name_of(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else "the data"


def _divided(table: Table) -> dict[str, Table]:
    """The splits that a column of the table names, if it has one."""
    for position, name in enumerate(table.names):
        values = (as_text(cells[position]).strip().lower() for cells in table.sample)
        if not SPLIT_COLUMN.isdisjoint(words_of(name)) and any(value in SPLITS for value in values):
            break
    else:
        return {}
    rows = defaultdict(list)
    for number, cells in table.rows:
        if not (split := table.text(number, cells[position]).strip().lower()):
            raise InputError(f"{table.place(number)}: {shown(name)} is empty; give each row its split.")
        rows[SPLITS.get(split, split)].append((number, cells))
    return {
        split: replace(table, source=f"split {split} of {table.source}", rows=iter(rows[split]))
        for split in rows
    }


def _paths_in(part: Any) -> list[Path]:
    if isinstance(part, str | Path):
        return [Path(part).expanduser()]
    return part if isinstance(part, list) and part and isinstance(part[0], Path) else []


def _with_linked(paths: list[Path]) -> list[Path]:
    return paths and [*paths, *linked_files(paths[0].parent), *beir_files(paths[0].parent)]


def _fetched(source: Any) -> Any:
    """A Hub id or `save_to_disk` folder as its data set, another path as a `Path`, an object as it is."""
    if not isinstance(source, str | Path):
        return source
    path = Path(source).expanduser()
    try:
        exists = str(path) == "-" or path.exists()
        is_saved = any((path / name).exists() for name in ("dataset_dict.json", "state.json"))
    except OSError as error:
        raise InputError(f"Cannot read {shown(str(path))}: {str(error.strerror).lower()}.") from None
    if exists and not is_saved:
        return path
    if not (exists or is_hub_id(source)):
        raise InputError(f"Cannot read {source}: no such file or folder.")
    import datasets

    if not is_saved:
        name, _, config = str(source).partition(":")
        with asking_hub(f"Cannot read {source}, which is no file or folder, as a Hub data set (id[:config])"):
            return datasets.load_dataset(name, config or None)
    try:
        return datasets.load_from_disk(str(path))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a whole saved data set ({shown(error)}); save it again.") from None


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: no object of a module exists before the module is imported."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def _is_split(name: str, data: Any) -> bool:
    is_files = isinstance(data, list) and bool(_paths_in(data))
    return name in SPLITS or is_files or is_instance(data, "datasets", "Dataset", "IterableDataset")


def _object_table(source: str, data: Any, options: ReadOptions) -> Table:
    kind = type(data).__name__
    if is_instance(data, "datasets", "Dataset"):
        batches = data.with_format("arrow").iter(BATCH_ROWS)
        table = arrow_table(source, data.column_names, batches, data.features.to_dict())
        table.description = data.info.description
    elif is_instance(data, "pandas", "DataFrame"):
        rows = data.astype(object).where(data.notna(), None).itertuples(index=False, name=None)
        has_header = any(isinstance(name, str) for name in data.columns)
        table = Table(source, [str(name) for name in data.columns], enumerate(rows, 1), has_header=has_header)
    elif isinstance(data, Iterable):
        table = records_table(
            source, records_in(data.tolist() if hasattr(data, "tolist") else data), options, "row"
        )
    else:
        raise InputError(f"Expected a path, a Hub id, a Dataset, a DataFrame or a list of pairs, not {kind}.")
    table.facts["format"] = kind
    return table
