"""Reading CSV, TSV and their relatives."""

import csv
import re
from collections.abc import Iterator

import clevercsv

from ..errors import InputError
from .grids import grid_table
from .options import ReadOptions, as_flag
from .streams import Text
from .table import MAX_CELL_LENGTH, Row, Table

DELIMITERS = [",", "\t", ";", "|"]
SNIFFED_LINES = 60
SNIFFED_LINE_LENGTH = 5000


def delimited_table(text: Text, options: ReadOptions) -> Table:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character or the word tab, not {delimiter!r}.")
    sample = _sample(text.head)
    dialect = clevercsv.Sniffer().sniff(sample, [delimiter] if delimiter else DELIMITERS) if sample else None
    delimiter = delimiter or (dialect and dialect.delimiter) or ","
    quoting = as_flag(options.quoting, "--quoting")
    if quoting is None:  # a sample without quotes says nothing against quotes further on
        quoting = dialect is None or dialect.quotechar == '"' or '"' not in sample
    first_row = next((line for line in sample.splitlines() if delimiter in line), "")
    spaced = first_row.count(delimiter) == first_row.count(delimiter + " ")

    rows = _rows(text, delimiter, quoting, spaced)
    table = grid_table(text.source, rows, options, unit="line", tabbed=delimiter == "\t")
    table.facts |= {
        "format": "delimited text",
        "delimiter": "tab" if delimiter == "\t" else repr(delimiter),
        "quoting": "quotes enclose fields" if quoting else "quotes are text",
    }
    return table


def _sample(head: str) -> str:
    """The first lines, and the first later ones that show how quotes are used."""
    lines = [line for line in re.split(r"\r\n?|\n", head) if line.strip() and len(line) < SNIFFED_LINE_LENGTH]
    quoted = [line for line in lines[SNIFFED_LINES:-1] if '"' in line]
    return "\n".join(lines[:SNIFFED_LINES] + quoted[:SNIFFED_LINES])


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
        cause = (
            "a quoted field does not end at a closing quote; mend it, or use --quoting no if quotes are text"
        )
        if "limit" in str(error):
            cause = (
                f"a cell is over the limit of {MAX_CELL_LENGTH:,} characters; shorten it or close its quote"
            )
        raise InputError(f"{text.source}, line {number}: {cause}.") from None
