"""Finding the splits of a source: a file, a folder, a Hub data set or an object in memory."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError, listed, shown
from ..files import is_hub_id
from ..hub import asking_hub
from ..tables.column_names import words_of
from ..tables.formats import BATCH_ROWS, arrow_table, open_file
from ..tables.json_rows import records_in, records_table
from ..tables.options import ReadOptions
from ..tables.table import Row, Table

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
DATA_SUFFIX = re.compile(r"\.(csv|tsv|tab|txt|json|jsonl|ndjson|parquet|pq|xlsx|xlsm|gz|bz2|xz|zip)$", re.I)


@dataclass
class SplitSource:
    open: Callable[[], AbstractContextManager[Table]]
    paths: list[Path] = field(default_factory=list)  # the files that it is read from


def find_splits(source: Any, options: ReadOptions) -> dict[str, SplitSource]:
    """Each split, or only the one asked for. A lone table is `train`, whatever was asked for."""
    name = str(source) if isinstance(source, str | Path) else "the data"
    source = _fetched(source)
    if isinstance(source, Path) and source.is_dir():
        files = chosen_splits(_split_files(source), options.split)
        return {
            split: SplitSource(partial(_open_shards, paths, options), paths) for split, paths in files.items()
        }
    if isinstance(source, Mapping) and source and all(_is_split(*item) for item in source.items()):
        splits = chosen_splits(source, options.split)
        return {split: _split_source(f"split {split} of {name}", splits[split], options) for split in splits}
    return {"train": _split_source(name, source, options)}


def role_of(split: str) -> str | None:
    """`dev_r1` and `validation_matched` are for validation."""
    return next((SPLITS[word] for word in reversed(words_of(split)) if word in SPLITS), None)


def scoring_order(splits: Iterable[str]) -> list[list[str]]:
    """The splits to score, in tiers, best first. Training splits count only if they are all."""
    roles = {split: role_of(split) for split in splits}
    tiers = [[split for split in roles if roles[split] == role] for role in ("test", "validation", None)]
    return [tier for tier in tiers if tier] or [list(roles)]


def only_split(tier: list[str]) -> str:
    if len(tier) > 1:
        raise InputError(f"The data has the splits {listed(tier)}; choose one, as in `split={tier[0]!r}`.")
    return tier[0]


def _split_source(name: str, data: Any, options: ReadOptions) -> SplitSource:
    paths = [Path(data)] if isinstance(data, str | Path) and str(data) != "-" else []
    return SplitSource(partial(_open_object, name, data, options), paths)


def _fetched(source: Any) -> Any:
    """A Hub id or `save_to_disk` folder as its data set, another path as a `Path`, an object as it is."""
    if not isinstance(source, str | Path):
        return source
    if is_hub_id(source):
        return _from_hub(str(source))
    path = Path(source).expanduser()
    try:
        exists = str(path) == "-" or path.exists()
        is_saved = any((path / name).exists() for name in ("dataset_dict.json", "state.json"))
    except OSError as error:
        raise InputError(f"Cannot read {shown(str(path))}: {str(error.strerror).lower()}.") from None
    if not exists:
        raise InputError(f"Cannot read {source}: no such file or folder.")
    return _from_disk(path) if is_saved else path


def chosen_splits(splits: Mapping[str, Any], wanted: str | None) -> dict[str, Any]:
    """The splits under their usual names, `train` first."""
    named = {name if SPLITS.get(name) in splits else SPLITS.get(name, name): splits[name] for name in splits}
    if wanted is None:
        return {name: named[name] for name in (*SPLITS, *named) if name in named}
    name = wanted if wanted in named else SPLITS.get(wanted.lower(), wanted)
    if name not in named:
        raise InputError(f"The data has no split {wanted!r}; give `split=` one of {listed(named)}.")
    return {name: named[name]}


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: no object of a module exists before the module is imported."""
    return module in sys.modules and isinstance(
        value, tuple(getattr(sys.modules[module], c) for c in classes)
    )


def _is_split(name: str, data: Any) -> bool:
    return name in SPLITS or is_instance(data, "datasets", "Dataset", "IterableDataset")


def _split_files(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted([*folder.iterdir(), *folder.glob("data/*")]):
        if DATA_SUFFIX.search(path.name) and not path.name.startswith((".", "~$")):
            splits = [SPLITS[word] for word in words_of(path.name) if word in SPLITS]
            if splits:
                found[splits[-1]].append(path)
    if not found:
        raise InputError(
            f"{folder} has no files with train, validation, dev or test in their names; "
            "name them so, or give the path of one file."
        )
    return found


@contextmanager
def _open_shards(paths: list[Path], options: ReadOptions) -> Iterator[Table]:
    paths = [path for path in paths if path.name.split(".")[0].lower() in SPLITS] or paths
    if len({re.sub(r"\d+(?=-of-)|\d+(?=\.\D+$)", "", path.name) for path in paths}) > 1:
        raise InputError(
            f"{paths[0].parent} has several files for one split ({listed(path.name for path in paths)}); "
            "keep one there, or give the path of one file."
        )

    def rows(table: Table, first: Iterator[Row]) -> Iterator[Row]:
        yield from first
        for path in paths[1:]:
            with open_file(path, options) as shard:
                if shard.names != table.names:
                    raise InputError(f"{path} has other columns than {paths[0]}; make them the same.")
                table.source = shard.source
                yield from shard.rows

    with open_file(paths[0], options) as table:
        if len(paths) > 1:
            table.rows = rows(table, table.rows)
        yield table


def _from_disk(folder: Path) -> Any:
    import datasets

    try:
        return datasets.load_from_disk(str(folder))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{folder} is not a whole saved data set ({shown(str(error))}); save it again."
        ) from None


def _from_hub(source: str) -> Any:
    import datasets

    name, _, config = source.partition(":")
    with asking_hub(f"Cannot read {source}, which is no file or folder, as a Hub data set (id or id:config)"):
        return datasets.load_dataset(name, config or None)


def _open_object(source: str, data: Any, options: ReadOptions) -> AbstractContextManager[Table]:
    if isinstance(data, str | Path):
        return open_file(data, options)
    kind = type(data).__name__
    if is_instance(data, "datasets", "Dataset"):
        batches = data.with_format("arrow").iter(BATCH_ROWS)
        table = arrow_table(source, data.column_names, batches, data.features.to_dict())
    elif is_instance(data, "pandas", "DataFrame"):
        rows = data.astype(object).where(data.notna(), None).itertuples(index=False, name=None)
        has_header = any(isinstance(name, str) for name in data.columns)
        table = Table(source, [str(name) for name in data.columns], enumerate(rows, 1), has_header=has_header)
    elif isinstance(data, Iterable):
        records = records_in(data.tolist() if hasattr(data, "tolist") else data)
        table = records_table(source, enumerate(records, 1), options, "row")
    else:
        raise InputError(f"Expected a path, a Hub id, a Dataset, a DataFrame or a list of pairs, not {kind}.")
    table.facts["format"] = kind
    return nullcontext(table)
