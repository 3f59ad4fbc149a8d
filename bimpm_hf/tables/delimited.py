"""Reading CSV, TSV and their relatives."""

import csv
import re
from collections.abc import Iterator

import clevercsv

from ..errors import InputError
from .header import grid_table
from .opening import Text
from .options import ReadOptions, as_flag
from .table import MAX_CELL_LENGTH, Row, Table

DELIMITERS = ",\t;|"
SNIFFED_LINES = 60
SNIFFED_LENGTH = 20_000


def delimited_table(text: Text, options: ReadOptions) -> Table:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"`delimiter=` must be one character or the word tab, not {delimiter!r}.")
    lines = [line for line in re.split(r"\r\n?|\n", text.head) if line.strip()]
    is_tabbed = sum("\t" in line for line in lines) > len(lines) / 2  # prose has commas, but no tabs
    candidates = delimiter or ("\t" if is_tabbed else DELIMITERS)
    sample = _sample(lines, candidates)
    dialect = clevercsv.Sniffer().sniff(sample, list(candidates)) if sample else None
    delimiter = dialect.delimiter if dialect and dialect.delimiter in list(candidates) else candidates[0]
    quoting = as_flag(options.quoting, "`quoting=`")
    if quoting is None:  # only tabbed text is commonly written without quoting
        quoting = delimiter != "\t" or '"' not in sample or (dialect is not None and dialect.quotechar == '"')
    first_row = next((line for line in lines if delimiter in line), "")
    spaced = first_row.count(delimiter) == first_row.count(delimiter + " ")

    rows = _rows(text, delimiter, quoting, spaced)
    if options.quoting is None and delimiter == "\t" and '"' not in sample:
        rows = _none_swallowed(rows, text.source)
    table = grid_table(text.source, rows, options, unit="line", tabbed=delimiter == "\t")
    table.facts |= {
        "format": "delimited text",
        "delimiter": "tab" if delimiter == "\t" else repr(delimiter),
        "quoting": "quotes enclose fields" if quoting else "quotes are text",
    }
    return table


def _sample(lines: list[str], delimiters: str) -> str:
    """The first lines and the first later ones with quotes. Words, which mislead the sniffer, become `a`."""
    quoted = [line for line in lines[SNIFFED_LINES:-1] if '"' in line]
    sample = "\n".join(lines[:SNIFFED_LINES] + quoted[:SNIFFED_LINES])
    words = rf'[^"\n{re.escape(delimiters)}]+'
    return re.sub(words, lambda match: "a" if match[0].strip() else "", sample)[:SNIFFED_LENGTH]


def _rows(text: Text, delimiter: str, quoting: bool, spaced: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    reader = csv.reader(
        text.lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=spaced,
        strict=True,
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        cause = "a quoted field does not end at a quote; mend it, or use `quoting=False` if quotes are text"
        if "limit" in str(error):
            cause = (
                f"a cell is over the limit of {MAX_CELL_LENGTH:,} characters; shorten it or close its quote"
            )
        raise InputError(f"{text.source}, line {number}: {cause}.") from None


def _none_swallowed(rows: Iterator[Row], source: str) -> Iterator[Row]:
    """Where quoting is only assumed, two stray quotes could make one cell of the rows between them."""
    for number, cells in rows:
        if any("\n" in cell and "\t" in cell for cell in cells):
            raise InputError(
                f"{source}, line {number}: a quoted field seems to hold whole rows; "
                "use `quoting=False` if quotes are text, or `quoting=True` if it is one field."
            )
        yield number, cells
