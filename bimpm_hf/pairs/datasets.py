"""Sentence pairs from any source as a `DatasetDict`."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow
from datasets import ClassLabel, Dataset, DatasetDict, DatasetInfo, Features, Value

from ..tables.options import ReadOptions
from .sources import chosen_splits, fetched
from .splits import Split, read_splits

# Marks our own results, whose label order and task are settled and must not be decided again.
DESCRIPTION = "Sentence pairs read by bimpm_hf.load_pairs."


def load_pairs(
    source: Any,
    *,
    columns: str | Sequence[str | int] | None = None,
    task: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quoting: bool | str | None = None,
    header: bool | str | None = None,
    group: str | int | None = None,
    positive: str | int | None = None,
    unlabelled: str | Sequence[str | int] | None = None,
    sheet: str | int | None = None,
    split: str | None = None,
    labels: Sequence[str] | None = None,
) -> DatasetDict:
    """Read pairs into the columns `text`, `text_pair`, `label` if there is one, and `group` for ranking.

    `source` is a file, a folder of splits, a `save_to_disk` folder, a Hub `id[:config]`, a `Dataset`,
    a `DatasetDict`, a pandas frame, or a list of tuples or dicts. A lone table gives the split `train`.
    `labels` are a model's class names, to which the data's are matched. `ReadOptions` explains the rest.
    """
    options = ReadOptions(
        columns, task, encoding, delimiter, quoting, header, group, positive, unlabelled, sheet, split
    )
    source = fetched(source)
    if loaded := _already_loaded(source, options, labels):
        return loaded
    pairs = read_splits(source, options, labels)
    return DatasetDict({name: _dataset(part, pairs.names) for name, part in pairs.splits.items()})


def task_of(dataset: Dataset | DatasetDict) -> str:
    """The task of what `load_pairs` gave: classes, ranking or scores."""
    if isinstance(dataset, DatasetDict):
        dataset = max(dataset.values(), key=lambda split: "label" in split.features)
    label = dataset.features.get("label")
    if isinstance(label, Value) and label.dtype.startswith("float"):
        return "scores"
    is_binary = isinstance(label, ClassLabel) and label.num_classes == 2
    return "ranking" if is_binary and "group" in dataset.features else "classes"


def _already_loaded(source: Any, options: ReadOptions, labels: Sequence[str] | None) -> DatasetDict | None:
    if isinstance(source, Dataset):
        splits = DatasetDict(train=source)
    elif isinstance(source, DatasetDict):
        splits = DatasetDict(chosen_splits(source, options.split))
    else:
        return None
    if not splits or replace(options, task=None, split=None) != ReadOptions():
        return None
    for dataset in splits.values():
        if dataset.info.description != DESCRIPTION or dataset.column_names[:2] != ["text", "text_pair"]:
            return None
        if not set(dataset.column_names[2:]) <= {"label", "group"}:
            return None
        label = dataset.features.get("label")
        if label and labels is not None and getattr(label, "names", None) != list(labels):
            return None
    return splits if options.task in (None, task_of(splits)) else None


def _dataset(split: Split, names: list[str] | None) -> Dataset:
    kinds = {
        "text": Value("string"),
        "text_pair": Value("string"),
        "label": Value("float64") if names is None else ClassLabel(names=names),
        "group": Value("int64"),
    }
    features = Features({name: kind for name, kind in kinds.items() if name in split.values})
    table = pyarrow.table(split.values, schema=features.arrow_schema)
    # Left to itself, `Dataset` would make its fingerprint by hashing every row.
    return Dataset(
        table, DatasetInfo(description=DESCRIPTION, features=features), fingerprint=uuid.uuid4().hex
    )
