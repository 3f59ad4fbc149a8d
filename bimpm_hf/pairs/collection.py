"""Reading a collection to search or deduplicate: one text or record a row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, listed
from ..label_names import folded
from ..tables import column_names as vocabulary
from ..tables.column_names import names_a_key, words_of
from ..tables.options import ReadOptions, as_list
from ..tables.table import ABSENT, Table, as_text
from .column_contents import Column, columns_of
from .record_columns import side_text
from .sources import open_source
from .split_names import only_split

MONTH = r"(\d\d?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
DAY = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|(\d\d?[-/. ]{MONTH}|{MONTH} \d\d?,?)[-/. ](\d{{4}}|\d\d)"
DATE = re.compile(rf"({DAY})([ t]\d\d?:[\d:.+-]+ ?(z|utc|[ap]m)?)?")


@dataclass
class Collection:
    names: list[str]
    rows: list[Sequence[Any]]  # every row of the source, with a value for each of `names`
    texts: list[str]  # one for each row; empty where that is blank
    columns: list[str]  # that the texts come from: one, or a record's fields
    groups: list[str] | None = None  # one for each row; empty where it has none
    group_column: str | None = None

    def __len__(self) -> int:
        return len(self.texts)


def read_collection(
    source: Any,
    columns: str | Sequence[str | int] | None = None,
    group: str | int | None = None,
    fields: Sequence[str] | None = None,
    **options: Any,
) -> Collection:
    """`fields` are those of one side, as a model or an index remembers them. `options` are `ReadOptions`."""
    if isinstance(source, list | tuple) and source and group is None and {*map(type, source)} == {str}:
        table = Table("the data", ["text"], iter(()))
        texts = [table.text(number, text) for number, text in enumerate(source, 1)]
        return Collection(
            table.names, [(text,) for text in source], [*map(_unless_blank, texts)], table.names
        )
    reading = ReadOptions(columns, group=group, fields=fields and [fields], lone_texts=True, **options)
    with open_source(source, reading, whole_table=True) as opened:
        table = opened.splits[only_split([*opened.splits])]()
        collection = collection_in(table, columns, group, fields)
    if isinstance(source, str | Path) and not any(collection.texts):
        raise _empty(table)
    return collection


def collection_in(
    table: Table,
    columns: str | Sequence[str | int] | None,
    group: str | int | None,
    fields: Sequence[str] | None,
) -> Collection:
    if not table.sample:
        raise _empty(table)
    group_at = None if group is None else table.position(group, "`group=`")
    if columns is not None:
        positions = _given(table, columns)
    else:
        positions = _known(table, fields, group_at) if fields else _guessed(table, group_at)
    names = [table.names[position] for position in positions]
    collection = Collection(table.names[: table.width], [], [], names)
    groups = []
    for number, cells in table.rows:
        collection.rows.append([None if cell is ABSENT else cell for cell in cells[: table.width]])
        collection.texts.append(_unless_blank(side_text(table, number, cells, positions)))
        if group_at is not None:
            groups.append(table.text(number, cells[group_at]).strip())
    if group_at is not None:
        collection.group_column = table.names[group_at]
        collection.groups = groups if names_a_key(collection.group_column) else _spelled_alike(groups)
    return collection


def group_key(group: Any) -> str:
    """Equal for `Refund` and `refund`, and for 1 and `1`. With a digit it may be an id, so case counts."""
    name = as_text(group).strip()
    return name if any(map(str.isdigit, name)) else folded(name)


def _spelled_alike(groups: list[str]) -> list[str]:
    keys = {name: group_key(name) for name, _ in Counter(groups).most_common()}
    commonest = {key: name for name, key in reversed(keys.items())}
    return [commonest[keys[name]] for name in groups]


def spelled_as(groups: Sequence[Any], known: Sequence[Any]) -> list[Any]:
    """Each group as the `known` one that it is, if any."""
    exact = dict.fromkeys(known)
    by_key = {group_key(group): group for group in exact}
    return [group if group in exact else by_key.get(group_key(group), group) for group in groups]


def _empty(table: Table) -> InputError:
    return InputError(f"{table.source} is empty; expected a text or a record on each row.")


def _unless_blank(text: str) -> str:
    return "" if text.isspace() else text


def _given(table: Table, columns: str | Sequence[str | int]) -> list[int]:
    """Commas and + both join."""
    names = [
        name
        for entry in as_list(columns)
        for name in ([entry] if table.find(entry) is not None else as_text(entry).split("+"))
    ]
    return [table.position(name, "`columns=`") for name in names]


def _known(table: Table, fields: Sequence[str], group: int | None) -> list[int]:
    """A lone text may stand for a record, as a typed query does."""
    position_of = {words_of(name): position for position, name in enumerate(table.names)}
    missing = [field for field in fields if words_of(field) not in position_of]
    if not missing:
        return [position_of[words_of(field)] for field in fields]
    guessed = _guessed(table, group)
    if len(guessed) == 1 and (len(missing) == len(fields) or table.names == ["text"]):
        return guessed
    raise InputError(
        f"Expected the fields {listed(fields)}, but {table.source} lacks {listed(missing)}; "
        "add that, even if empty, or choose others with `columns=`."
    )


def _guessed(table: Table, group: int | None) -> list[int]:
    """The one column of text, or else all the fields of a record, numbers included."""
    columns = [column for column in columns_of(table) if column.position != group]
    if len(columns) > 1:
        columns = [column for column in columns if _is_content(column)]
    texts = [column for column in columns if not column.is_numeric and (column.values or column.is_nested)]
    # Beside a column that is called the text, a status or an intent is about it and not part of it.
    named = [
        column
        for column in texts
        if column.is_named((vocabulary.TEXT | vocabulary.FIRST) - vocabulary.METADATA)
    ]
    if len(named) == 1:
        texts = [column for column in texts if column in named or _is_free_text(column)]
    if len(texts) == 1 or len(columns) == 1:
        return [(texts or columns)[0].position]
    if not texts:
        raise InputError(
            f"Expected a column of text in {table.source}, which has {listed(table.names)}; "
            "name it with `columns=`."
        )
    return [column.position for column in columns]


def _is_content(column: Column) -> bool:
    is_date = bool(column.values) and all(map(DATE.fullmatch, column.values))
    is_date = is_date and {"birth", "birthdate", "birthday", "born", "dob"}.isdisjoint(column.words)
    is_unnamed = not column.words or column.words[0] == "column"
    is_key = column.is_numeric and column.counts_rows() if is_unnamed else names_a_key(column.name)
    return not (is_date or is_key or column.holds_vectors or column.words in (("label",), ("split",)))


def _is_free_text(column: Column) -> bool:
    is_about = not (vocabulary.METADATA - {"title"}).isdisjoint(column.words)
    return column.holds_prose() and not (is_about or column.holds_categories())
