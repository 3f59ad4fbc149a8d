"""Finding the table in a grid of cells: what is a title, a header or a row."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from ..errors import InputError
from .names import is_usual_name
from .options import ReadOptions, as_flag
from .spelling import UNLABELLED, number_in, tidy
from .table import ABSENT, Row, Table, as_text, look_ahead

logger = logging.getLogger(__name__)

MAX_TITLE_ROWS = 20
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean|合计):?")


def grid_table(
    source: str, rows: Iterator[Row], options: ReadOptions, *, unit: str, surplus_is_notes: bool = False
) -> Table:
    """`surplus_is_notes` lets the rows of a headerless table go on after its last text."""
    first, rows = look_ahead(row for row in rows if row[1])
    first = [(number, [as_text(cell).strip() for cell in cells]) for number, cells in first]
    first = [(number, cells) for number, cells in first if any(cells)]
    if not first:
        raise InputError(f"{source} is empty; expected rows with two texts each.")
    grid = [cells for _, cells in first]
    start = _first_table_row(grid)
    top, *below = grid[start:]
    has_header = as_flag(options.header, "--header")
    if has_header is None:
        has_header = _is_header(top, below)

    # Columns at the end that hold nothing are a spreadsheet's leftovers.
    fields = len(top) if has_header else _commonest([len(cells) for cells in grid[start:]])
    width = max(_filled_width(cells[:fields]) for cells in grid[start:])
    names = top[:width] if has_header else [""] * width
    names = _distinct([name or f"column_{position}" for position, name in enumerate(names)])
    notes = surplus_is_notes and not has_header and " " in top[-1]
    start_number = first[start][0]
    body = (row for row in rows if row[0] >= start_number + has_header)
    body = _fitted(body, f"{source}, {unit}", width, top[:width] if has_header else None, notes)
    table = Table(source, names, _without_total(body, source), unit, has_header)
    table.facts["header"] = f"{unit} {start_number}" if has_header else "none"
    if start:
        logger.info("%s: skipped the title above %s %d.", source, unit, start_number)
    return table


def _commonest(values: list[int]) -> int:
    return max(Counter(values).items(), key=lambda item: (item[1], item[0]))[0]


def _filled_width(cells: Sequence[Any]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if as_text(cell).strip()), default=0)


def _first_table_row(grid: list[list[str]]) -> int:
    for position, cells in enumerate(grid[:MAX_TITLE_ROWS]):
        if _has_usual_names(cells):
            return position
    filled = [sum(map(bool, cells)) for cells in grid]
    usual = _commonest(filled)
    full = next(position for position, count in enumerate(filled) if count >= usual)
    if full <= MAX_TITLE_ROWS and _is_header(grid[full], grid[full + 1 :]):
        return full
    return next((position for position, count in enumerate(filled) if count > 1), 0)


def _has_usual_names(cells: list[str]) -> bool:
    return sum(map(is_usual_name, cells)) >= 2 and all(number_in(cell) is None for cell in cells)


def _is_header(top: list[str], below: list[list[str]]) -> bool:
    """Whether the top row is unlike the rows below it."""
    if (
        _has_usual_names(top)
        or [cell for cell in top if cell] == list("0123456789")[: max(2, len(top) - (not top[0]))]
    ):
        return True
    unlike = False
    for position, cell in enumerate(top):
        column = [tidy(cells[position]) for cells in below if position < len(cells) and cells != top]
        column = [value for value in column if value not in UNLABELLED]
        if not column or tidy(cell) in UNLABELLED:
            continue
        if number_in(cell) is not None or tidy(cell) in column:
            return False
        numbers = sum(number_in(value) is not None for value in column)
        if numbers > len(column) / 2:
            unlike = True
        elif all(len(name.split()) <= 3 and not name.endswith(tuple(".?!。？！")) for name in top):
            few_values = len(set(column)) <= len(column) / 4
            unlike |= few_values or len(cell) < median(map(len, column)) / 2
    return unlike


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return result


def _fitted(
    rows: Iterator[Row], place: str, width: int, header: list[str] | None, notes: bool
) -> Iterator[Row]:
    """Rows of exactly `width` cells, without empty rows and repeats of the header."""
    for number, cells in rows:
        # Two empty cells in a table of two columns are a pair of empty texts.
        if not any(as_text(cell).strip() for cell in cells) and not len(cells) == width == 2:
            continue
        if len(cells) < width:
            cells = [*cells, *[ABSENT] * (width - len(cells))]
        elif len(cells) > width:
            if _filled_width(cells) > width:
                if not notes:
                    raise InputError(
                        f"{place} {number}: expected {width} fields, found {_filled_width(cells)}; "
                        "quote a text that holds the delimiter, or check --delimiter and --quoting."
                    )
                if notes is True:
                    logger.warning("%s %d and on: left out fields after the first %d.", place, number, width)
                    notes = "told"
            cells = cells[:width]
        if cells != header:
            yield number, cells


def _without_total(rows: Iterator[Row], source: str) -> Iterator[Row]:
    """Leave out a last row that holds the word Total and numbers."""
    last = next(rows, None)
    if last is None:
        return
    for row in rows:
        yield last
        last = row
    word, *rest = [text for cell in last[1] if (text := tidy(as_text(cell)))] or [""]
    if TOTAL.fullmatch(word) and all(number_in(text) is not None for text in rest):
        logger.warning("%s: dropped the row of totals at the end.", source)
    else:
        yield last
