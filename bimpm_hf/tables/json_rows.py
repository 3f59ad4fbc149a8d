"""Reading JSON, JSON Lines and Python lists."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..errors import InputError, listed, shown
from .header import column_table, grid_table
from .opening import Text
from .options import ReadOptions
from .table import ABSENT, SAMPLE_ROWS, Row, Table, is_nested, look_ahead

MAX_DOCUMENT_LENGTH = 250_000_000  # of one that is written on a single line

Record = tuple[int, Any]


def is_json(name: str, head: str) -> bool:
    named = re.search(r"\.(nd)?jsonl?(\.(gz|bz2|xz|zip))?$", name, re.IGNORECASE) and head.strip()
    return bool(named or re.match(r'\s*(\{\s*["}]|\[\s*[\[\]{"]|\[\d+,)', head))


def json_table(text: Text, options: ReadOptions) -> Table:
    if re.match(r'\s*[\[{"].*[\]}"]\s*[\r\n]\s*[\[{"]', text.head):  # a value ends a line, another begins one
        lines = enumerate(text.lines(), 1)
        records = (
            (number, _parse(line, text.source, number)) for number, line in lines if not line.isspace()
        )
        table = records_table(text.source, records, options, "line")
        table.facts["format"] = "JSON Lines"
    else:
        lines_of_document = text.lines() if "jsonl" in text.source[-10:] else text.lines(MAX_DOCUMENT_LENGTH)
        document = _parse("".join(lines_of_document), text.source, 1)
        if not isinstance(document, list | dict) or (
            isinstance(document, list) and str in map(type, document[:2]) and not options.lone_texts
        ):
            document = [document]  # the only row
        table = records_table(text.source, records_in(document), options, "record")
        table.facts["format"] = "JSON"
    return table


def _parse(text: str, source: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        place = f"{source}, line {first_line + error.lineno - 1}"
        raise InputError(
            f"{place}: invalid JSON at character {error.colno} ({error.msg}); mend it."
        ) from None
    except RecursionError, ValueError:
        raise InputError(
            f"{source}, line {first_line}: JSON too deep or a number too long; mend it."
        ) from None


def records_in(document: Any) -> Iterable[Record]:
    """Numbered. What is in memory already stays a list, so that all its keys can be seen."""
    rows = _rows_in(document)
    return list(enumerate(rows, 1)) if isinstance(rows, list) else enumerate(rows, 1)


def _rows_in(document: Any) -> Iterable[Any]:
    """The rows of a list, of a list inside a wrapper, or of a mapping of columns."""
    if not isinstance(document, Mapping):
        return document
    values = list(document.values())
    if {"columns", "data"} <= document.keys():  # pandas' orient="split"
        return (dict(zip(document["columns"], row, strict=False)) for row in document["data"])
    tables = [
        value for value in values if isinstance(value, list) and value and isinstance(value[0], dict | list)
    ]
    if len(tables) == 1:
        return tables[0]
    if all(isinstance(value, dict) for value in values):
        if not all(str(key).isdecimal() for value in values for key in value):
            return values  # records by their id
        values = [list(value.values()) for value in values]  # pandas' default, orient="columns"
    if not tables and all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    return [document]


def records_table(source: str, records: Iterable[Record], options: ReadOptions, unit: str) -> Table:
    place = f"{source}, {unit}"
    first, rest = (records, iter(records)) if isinstance(records, list) else look_ahead(iter(records))
    if options.lone_texts and not any(is_nested(record) for _, record in first):
        return column_table(source, ((number, [text]) for number, text in rest), options, unit, False)
    if first and not isinstance(first[0][1], Mapping):
        rows = _all_of_kind(rest, (list, tuple), "a list of fields", place)
        return grid_table(source, rows, options, unit=unit, bare=True)
    keys = list(dict.fromkeys(key for _, record in first if isinstance(record, Mapping) for key in record))
    rows = _values(_all_of_kind(rest, (dict, Mapping), "an object with named fields", place), keys, place)
    return Table(source, [str(key) for key in keys], rows, unit, has_records=True)


def _all_of_kind(
    records: Iterator[Record], kinds: tuple[type, ...], name: str, place: str
) -> Iterator[Record]:
    for number, record in records:
        if not isinstance(record, kinds):
            raise InputError(f"{place} {number}: expected {name}, found {shown(record)}; mend or remove it.")
        yield number, record


def _values(records: Iterator[Record], keys: list[Any], place: str) -> Iterator[Row]:
    seen = set(keys)
    for number, record in records:
        if not seen.issuperset(record):
            raise InputError(
                f"{place} {number}: the first {SAMPLE_ROWS:,} rows, which give the columns, lack "
                f"{listed(record.keys() - seen)}; add that to the first row, where null will do."
            )
        yield number, [record.get(key, ABSENT) for key in keys]
