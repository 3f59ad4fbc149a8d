"""Sentence pairs from any source as a `DatasetDict`."""

import json
import uuid
from collections.abc import Sequence
from typing import Any

import pyarrow
from datasets import ClassLabel, Dataset, DatasetDict, DatasetInfo, Features, Value

from ..tables.options import ReadOptions
from ..tables.records import Fields
from ..task import Task
from .layouts import read_data
from .pairs import Pairs
from .texts import Texts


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

    Texts in groups give the string columns `text` and `group`; `mine_pairs` makes pairs of them.

    `source` is a file, a folder of splits, a `save_to_disk` folder, a Hub `id[:config]`, a `Dataset`,
    a `DatasetDict`, a pandas frame, or a list of tuples or dicts. A lone table gives the split `train`.
    `labels` are a model's class names, to which the data's are matched. `ReadOptions` explains the rest.
    """
    options = ReadOptions(
        columns, task, encoding, delimiter, quoting, header, group, positive, unlabelled, sheet, split
    )
    splits = read_data(source, options, None if labels is None else Task("classes", tuple(labels)))
    return DatasetDict({name: as_dataset(split) for name, split in splits.items()})


def as_dataset(pairs: Pairs | Texts) -> Dataset:
    if isinstance(pairs, Texts):
        features = Features(text=Value("string"), group=Value("string"))
        return _dataset({"text": pairs.texts, "group": pairs.groups}, features, None)
    values: dict[str, Any] = {"text": pairs.texts, "text_pair": pairs.text_pairs}
    features = Features(text=Value("string"), text_pair=Value("string"))
    if task := pairs.task:
        values["label"] = pairs.labels
        features["label"] = Value("float64") if task.kind == "scores" else ClassLabel(names=list(task.names))
    if pairs.groups is not None and task and task.kind != "classes":
        values["group"], features["group"] = pairs.groups, Value("int64")
    return _dataset(values, features, pairs.fields)


def _dataset(values: dict[str, Any], features: Features, fields: Fields | None) -> Dataset:
    table = pyarrow.table(values, schema=features.arrow_schema)
    description = json.dumps({"record_fields": fields}) if fields else ""
    # Left to itself, `Dataset` would make its fingerprint by hashing every row.
    return Dataset(table, DatasetInfo(description, features=features), fingerprint=uuid.uuid4().hex)
