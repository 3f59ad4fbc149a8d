"""How a record of several fields becomes one text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import InputError, listed, shown
from .column_names import names_a_key, words_of
from .table import as_text, is_nested

Fields = Sequence[Sequence[str]]  # the names of the first side's fields, and of the second's


def joined(values: Iterable[Any]) -> str:
    """The values that are not empty, with a space between."""
    texts = (
        joined(value.values() if isinstance(value, Mapping) else value)
        if is_nested(value)
        else as_text(value).strip()
        for value in values
    )
    return " ".join(filter(None, texts))


def record_text(record: Mapping[str, Any], fields: Sequence[str] | None = None) -> str:
    """The text that a model reads for a record: its `fields` in that order, by default all but ids."""
    if fields is None:
        return joined(value for name, value in record.items() if not names_a_key(str(name)))
    if not all(field in record for field in fields):  # they may be spelled otherwise
        by_words = {words_of(str(name)): value for name, value in record.items()}
        if missing := [field for field in fields if words_of(field) not in by_words]:
            raise InputError(
                f"The model reads the fields {listed(fields)}, but {shown(record)} lacks {listed(missing)}; "
                "add that, as None if it is empty."
            )
        return joined(by_words[words_of(field)] for field in fields)
    return joined(record[field] for field in fields)


def pair_texts(first: Any, second: Any, fields: Fields | None) -> tuple[Any, Any]:
    """Each side that is a record as its text. Without a model's `fields`, both take the first's order."""
    if isinstance(first, Mapping):
        if not fields and isinstance(second, Mapping):
            second = {name: second[name] for name in (*first, *second) if name in second}
        first = record_text(first, fields[0] if fields else None)
    if isinstance(second, Mapping):
        second = record_text(second, fields[1] if fields else None)
    return first, second
