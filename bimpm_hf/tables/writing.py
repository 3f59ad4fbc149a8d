"""Writing rows as CSV, TSV or JSON Lines."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..errors import InputError
from ..files import staged
from ..label_names import number_in

Rows = Iterable[Sequence[Any]]

FORMULA_SIGNS = tuple("=+-@＝＋－＠")
UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")  # `json` leaves these for a terminal to act on
# A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape.
UTF8: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}


def write_rows(path: str | Path | None, names: Sequence[str], rows: Rows) -> None:
    """The extension gives the format, and the file appears only when whole. None is standard output."""
    if path is None or str(path) == "-":
        sys.stdout.writelines(_json_lines(names, rows))
        return
    path, lines = Path(path), check_output(path)
    try:
        with staged(path) as unfinished, unfinished.open("w", newline="", **UTF8) as file:
            file.writelines(lines(names, rows))
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror or error}); choose another place.") from error


def check_output(path: str | Path | None) -> Callable[[Sequence[str], Rows], Iterator[str]]:
    """Refuse a name that `write_rows` cannot write to. Returns its format."""
    if path is None or str(path) == "-":
        return _json_lines
    if Path(path).suffix.lower() not in FORMATS or Path(path).is_dir():
        raise InputError(f"Cannot write {path}; name a file that ends in one of {', '.join(FORMATS)}.")
    return FORMATS[Path(path).suffix.lower()]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's values; dates and decimals


_strict_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain).encode


def as_json(value: Any) -> str:
    try:
        text = _strict_json(value)
    except ValueError:  # JSON has no NaN or Infinity
        text = _strict_json(json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None))
    return UNESCAPED_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _json_lines(names: Sequence[str], rows: Rows) -> Iterator[str]:
    return (as_json(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def _delimited_lines(delimiter: str, names: Sequence[str], rows: Rows) -> Iterator[str]:
    # The writer quotes a lone \r only if it ends its own lines with one, so that is taken off afterwards.
    writer = csv.writer(SimpleNamespace(write=lambda line: line[:-2] + "\n"), delimiter=delimiter)
    return (writer.writerow(map(_harmless, row)) for row in chain([names], rows))


def _harmless(cell: Any) -> Any:
    """A cell that a spreadsheet shows and does not run."""
    if isinstance(cell, list | dict):
        return as_json(cell)
    return "'" + cell if isinstance(cell, str) and _is_formula(cell) else cell


def _is_formula(text: str) -> bool:
    text = text.strip()
    return text.startswith(FORMULA_SIGNS) and len(text) > 1 and number_in(text) is None


def unguarded(cell: Any) -> Any:
    """A cell as it was before it was made harmless."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _is_formula(cell[1:]) else cell


FORMATS: dict[str, Callable[[Sequence[str], Rows], Iterator[str]]] = {
    ".csv": partial(_delimited_lines, ","),
    ".tsv": partial(_delimited_lines, "\t"),
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}
