"""Reading CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

from ..errors import InputError, listed
from .column_names import is_usual_name
from .header import MAX_TITLE_ROWS, column_table, grid_table
from .opening import Text
from .options import ReadOptions, as_flag
from .table import MAX_CELL_LENGTH, Row, Table

DELIMITERS = ",\t;|"
TABLE_NAME = re.compile(r"\.(csv|tsv|tab)(\.\w+)?$", re.IGNORECASE)
SNIFFED_LINES = 60
SNIFFED_LENGTH = 20_000


def delimited_table(text: Text, options: ReadOptions) -> Table:
    import clevercsv  # slow to import, and many commands read no such file

    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"`delimiter=` must be one character or the word tab, not {delimiter!r}.")
    lines = [line for line in re.split(r"\r\n?|\n", text.head) if line.strip()]
    if options.lone_texts and not (delimiter or _has_columns(lines[:SNIFFED_LINES], text.source)):
        return _lone_texts(text, options)
    candidates = delimiter or _between_names(lines) or _likely_delimiters(lines, text.source)
    sample = _sample(lines, candidates)
    dialect = clevercsv.Sniffer().sniff(sample, list(candidates)) if sample else None
    delimiter = dialect.delimiter if dialect and dialect.delimiter in list(candidates) else candidates[0]
    quoting = as_flag(options.quoting, "`quoting=`")
    if quoting is None:  # only tabbed text is commonly written without quoting
        quoting = delimiter != "\t" or '"' not in sample or (dialect is not None and dialect.quotechar == '"')
    first_row = next((line for line in lines if delimiter in line), "")
    spaced = first_row.count(delimiter) == first_row.count(delimiter + " ")

    rows = _rows(text, delimiter, quoting, spaced, is_sure=options.quoting is not None)
    table = grid_table(text.source, rows, options, unit="line", tabbed=delimiter == "\t")
    table.facts |= {
        "format": "delimited text",
        "delimiter": "tab" if delimiter == "\t" else repr(delimiter),
        "quoting": "quotes enclose fields" if quoting else "quotes are text",
    }
    return table


def _has_columns(lines: list[str], source: str) -> bool:
    """Whether the lines are a table, and not texts that happen to hold commas."""
    if _between_names(lines):
        return True
    is_named = bool(TABLE_NAME.search(source))
    for mark in DELIMITERS:
        top, *rest = [next(csv.reader([line[:SNIFFED_LENGTH]], delimiter=mark)) for line in lines or [""]]
        has_name = any(is_usual_name(cell.strip()) for cell in top)
        if has_name and len(top) == 1:
            continue
        widths = [len(row) for row in (top, *rest) if any(has_name or cell[:1] != " " for cell in row[1:])]
        alike = max(Counter(widths).values(), default=0)
        if alike == len(lines) > 1 or (is_named and alike > len(lines) / 2):
            return True
    return False


def _lone_texts(text: Text, options: ReadOptions) -> Table:
    """A CSV file may quote its texts and name them. In any other, each line is a text as it stands."""
    is_named = bool(TABLE_NAME.search(text.source))
    quoting = as_flag(options.quoting, "`quoting=`")
    rows = _rows(text, ",", is_named if quoting is None else quoting, spaced=False, is_sure=True)
    texts = ((number, [",".join(cells)]) for number, cells in rows)
    return column_table(text.source, texts, options, "line", may_have_name=is_named)


def _between_names(lines: list[str]) -> str:
    """The delimiter of a header with usual names, if there is one."""
    for line, mark in product(lines[:MAX_TITLE_ROWS], DELIMITERS):
        names = [name for name in line[:1000].split(mark) if set(name).isdisjoint(DELIMITERS)]
        if sum(map(is_usual_name, names)) > 1:
            return mark
    return ""


def _likely_delimiters(lines: list[str], source: str) -> str:
    """The mark that most lines have. Prose has no tabs, and a space after its commas; 0,5 is a number."""
    if 2 * sum("\t" in line for line in lines) > len(lines):
        return "\t"
    patterns = {mark: re.compile(rf"\D[{mark}]\S|\d[{mark}][^\d\s]") for mark in DELIMITERS}
    counts = {mark: sum(map(bool, map(patterns[mark].search, lines))) for mark in DELIMITERS}
    marks = [mark for mark in counts if counts[mark] == max(counts.values()) > len(lines) / 2]
    if len(marks) > 1:
        raise InputError(f"{source} could be split at any of {listed(marks)}; say which with `delimiter=`.")
    return marks[0] if marks else DELIMITERS


def _sample(lines: list[str], delimiters: str) -> str:
    """The first lines and the first later ones with quotes. Words, which mislead the sniffer, become `a`."""
    quoted = [line for line in lines[SNIFFED_LINES:-1] if '"' in line]
    sample = "\n".join(lines[:SNIFFED_LINES] + quoted[:SNIFFED_LINES])
    words = rf'[^"\n{re.escape(delimiters)}]+'
    return re.sub(words, lambda match: "a" if match[0].strip() else "", sample)[:SNIFFED_LENGTH]


def _rows(text: Text, delimiter: str, quoting: bool, spaced: bool, is_sure: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    style: Any = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    reader = csv.reader(
        text.lines(), delimiter=delimiter, quoting=style, skipinitialspace=spaced, strict=True
    )
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number and not is_sure and _holds_rows(cells, delimiter, spaced):
                raise InputError(
                    f"{text.source}, line {number}: a quoted field seems to hold whole rows; "
                    "use `quoting=False` if quotes are text, or `quoting=True` if it is one field."
                )
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        cause = "a quoted field does not end at a quote; mend it, or use `quoting=False` if quotes are text"
        if "limit" in str(error):
            cause = f"a cell is over {MAX_CELL_LENGTH:,} characters; shorten it or close its quote"
        raise InputError(f"{text.source}, line {number}: {cause}.") from None


def _holds_rows(cells: list[str], delimiter: str, spaced: bool) -> bool:
    """Whether each line would be a whole row by itself, as when two stray quotes enclose some."""
    lines = [line for line in re.split(r"[\r\n]+", delimiter.join(cells)) if line]
    spaced = spaced or any(cell.startswith(" ") for cell in cells[1:])
    mark, ending = re.escape(delimiter), f"{delimiter} {cells[-1].strip()}"

    def is_row(line: str) -> bool:
        # A comma before a space is prose, unless this row is typed so or the line ends in a label.
        is_typed_so = spaced or line.endswith(ending) or re.search(rf"{mark} [\d.]+$", line)
        fields = re.split(mark if is_typed_so else f"{mark}(?! )", line)
        return len(fields) >= len(cells) and sum(any(map(str.isalnum, field)) for field in fields) > 1

    return len(lines) > 1 and all(is_row(line) and '"' not in line for line in lines)
