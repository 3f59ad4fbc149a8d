"""Finding the table in a grid of cells: what is a title, a header or a row."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import median
from typing import Any, Literal

from ..errors import InputError, listed
from ..label_names import UNLABELLED, identity, is_usual_label, number_in, tidy
from .column_names import LABEL, is_usual_name, looks_like_a_name, words_of
from .options import ReadOptions, as_flag, as_list
from .table import ABSENT, Row, Table, as_text, look_ahead

logger = logging.getLogger(__name__)

MAX_TITLE_ROWS = 20
FEW_ROWS = 5  # among fewer, a short first row is nothing odd
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|合计):?")

Grid = list[list[str]]


def grid_table(
    source: str,
    rows: Iterator[Row],
    options: ReadOptions,
    *,
    unit: str,
    bare: bool = False,
    tabbed: bool = False,
) -> Table:
    """A `bare` grid comes from a program: it has no title or totals, and a header only of usual names."""
    first, rows = look_ahead(row for row in rows if row[1])
    texts = {number: [as_text(cell).strip() for cell in cells] for number, cells in first}
    numbers = [number for number, cells in texts.items() if not _is_empty(cells, len(cells))]
    grid = [texts[number] for number in numbers]
    if not any(map(any, grid)):
        raise InputError(f"{source} is empty; expected rows of texts.")
    has_header = as_flag(options.header, "`header=`")
    start = 0 if bare else _title_rows(grid, has_header)
    if start:
        logger.info("%s: skipped the title above %s %d.", source, unit, numbers[start])
    top, *below = grid = grid[start:]
    if has_header is None:
        has_header = _has_usual_names(top, below) or _is_named_by_user(top, options)
        if not (has_header or bare):
            has_header = _guess_header(top, below, f"{source}, {unit} {numbers[start]}")

    fields = len(top) if has_header else _commonest([len(cells) for cells in grid])
    # Columns at the end that hold nothing are a spreadsheet's leftovers.
    width = max(min(fields, 2), *(_filled_width(cells[:fields]) for cells in grid))
    names = top[:width] if has_header else [""] * width
    names = _distinct([name or f"column_{position}" for position, name in enumerate(names)])

    rows = (row for row in rows if row[0] >= numbers[start] + has_header)
    # Prose has no tabs, so fields after a last text are notes, as in the STS benchmark.
    may_have_notes = tabbed and not has_header and " " in top[-1]
    rows = _fitted(rows, f"{source}, {unit}", width, may_have_notes)
    if has_header:  # files joined with `cat` repeat it
        header = top[:width]
        rows = (row for row in rows if row[1] != header)
    table = Table(source, names, rows if bare else _without_total(rows, source), unit, has_header)
    table.facts["header"] = f"{unit} {numbers[start]}" if has_header else "none"
    return table


def column_table(
    source: str, rows: Iterator[Row], options: ReadOptions, unit: str, may_have_name: bool
) -> Table:
    """Lone texts, of which blank ones are rows too. Little shows a header, so only a clear name is one."""
    first, rows = look_ahead((number, cells[:1] or [""]) for number, cells in rows)
    name = as_text(first[0][1][0]).strip() if first else ""
    has_header = as_flag(options.header, "`header=`")
    if has_header is None:
        has_header = _is_named_by_user([name], options) or (may_have_name and looks_like_a_name(name))
        if may_have_name and not is_usual_name(name):
            _refuse_title(source, first[1:FEW_ROWS], unit)
    if has_header:
        logger.info("%s: %r is taken as the header; `header=False` overrides that.", source, name)
        next(rows, None)
    return Table(source, [name if has_header else "text"], rows, unit)


def _refuse_title(source: str, rows: list[Row], unit: str) -> None:
    """In one column, a title cannot be told from a row."""
    for number, cells in rows:
        if is_usual_name(name := as_text(cells[0]).strip()):
            raise InputError(
                f"{source}, {unit} {number}: {name!r} may be a header below a title, or a row; remove what "
                "is above it, or say whether the first row is a header with `header=True` or `header=False`."
            )


def _commonest(values: list[int]) -> int:
    return max(Counter(values).items(), key=lambda item: (item[1], item[0]))[0]


def _filled_width(cells: Sequence[Any]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if as_text(cell).strip()), default=0)


def _is_empty(cells: Sequence[Any], width: int) -> bool:
    """Two empty cells in a table of two columns are no empty row, but a pair of empty texts."""
    return not (len(cells) == width == 2 or any(map(str.strip, map(as_text, cells))))


def _title_rows(grid: Grid, has_header: bool | None) -> int:
    """A title has one cell, or a key such as `Date:`, or fewer cells than the usual names below it."""
    filled = [1 if cells[0].endswith(":") else sum(map(bool, cells)) for cells in grid[:MAX_TITLE_ROWS]]
    for position, cells in enumerate(grid[:MAX_TITLE_ROWS]):
        below = grid[position + 1 :]
        may_be_header = has_header is not False and filled[position] > max(filled[:position], default=0)
        if may_be_header and (
            _has_usual_names(cells, below) or (filled[position] > 2 and _differs(cells, below) == "in kind")
        ):
            return position
    # A row of one text and an empty cell is a pair, if no row has more than two cells.
    width = max(map(_filled_width, grid))
    is_row = [len(cells) > 1 and (sum(map(bool, cells)) > 1 or width <= 2) for cells in grid[:MAX_TITLE_ROWS]]
    return is_row.index(True) if any(is_row) else 0


def _has_usual_names(top: list[str], below: Grid) -> bool:
    has_index = not top[0] and [cells[0] for cells in below[:1]] == ["0"]  # as pandas writes one
    if sum(map(is_usual_name, top)) + has_index < 2 or any(map(_is_value, top)):
        return False
    # `question 1` is no name above `question 2`.
    shapes = [re.sub(r"\d+", "", " ".join(cells)) for cells in (top, *below[:1])]
    return not (below and below[0] != top and shapes[0] == shapes[1])


def _is_named_by_user(top: list[str], options: ReadOptions) -> bool:
    wanted = [*as_list(options.columns or ()), options.group, *chain(*options.fields or ())]
    names = {name.strip().casefold() for each in wanted if isinstance(each, str) for name in each.split("+")}
    return any(cell.casefold() in names for cell in top if cell and not cell.isdecimal())


def _is_value(cell: str) -> bool:
    """A number, yes or false names no column, while `y` and `No` may."""
    return number_in(cell) is not None or (identity(cell) in ("0", "1") and len(cell) > 1 and cell != "No")


def _is_terse(cell: str) -> bool:
    is_short = len(cell.split()) <= 3 and len(cell.encode(errors="ignore")) <= 25  # or 8 Han characters
    return is_short and not cell.endswith(tuple(".?!。？！"))


def _guess_header(top: list[str], below: Grid, place: str) -> bool:
    """A row is given up as the header only for a good reason. For a weak one, the user is asked."""
    difference = _differs(top, below)
    names_label = any(len(words) <= 4 and LABEL.intersection(words) - {"is"} for words in map(words_of, top))
    is_terse = sum(not _is_terse(cell) for cell in top) < 2
    if (difference == "in kind" and (is_terse or names_label)) or (
        difference and any(map(looks_like_a_name, top))
    ):
        logger.info("%s is taken as the header; `header=False` overrides that.", place)
        return True
    if difference == "in kind" or (difference and len(below) >= FEW_ROWS):
        raise InputError(
            f"{place} may be a header or a row ({listed(top, 4)}); "
            "say which with `header=True` or `header=False`."
        )
    return False


def _differs(top: list[str], below: Grid) -> Literal["in kind", "in looks"] | None:
    """How the top row differs from those below: as a word above numbers, or only as a short or rare text."""
    positions = top if top[0] else top[1:]
    if len(positions) > 1 and positions == [str(position) for position in range(len(positions))]:
        return "in kind"  # as pandas writes a frame without names
    in_kind = in_looks = False
    for position, cell in enumerate(top):
        column = [tidy(cells[position]) for cells in below if position < len(cells) and cells != top]
        column = [value for value in column if value not in UNLABELLED]
        if not column or tidy(cell) in UNLABELLED:
            continue
        if _is_value(cell) or tidy(cell) in column:
            return None
        has_few_values = len(set(column)) <= len(column) / 4
        if sum(map(_is_value, column)) > len(column) / 2:
            in_kind = True
        elif all(map(is_usual_label, column)):
            in_kind |= not is_usual_label(cell) or (has_few_values and len(set(column)) > 1)
        elif has_few_values and all(map(_is_terse, column)):
            in_looks = True
        elif all(map(_is_terse, top)):
            in_looks |= has_few_values or len(cell) < median(map(len, column)) / 2
    return "in kind" if in_kind else "in looks" if in_looks else None


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def _fitted(rows: Iterator[Row], place: str, width: int, may_have_notes: bool) -> Iterator[Row]:
    """The rows that are not empty, with exactly `width` cells."""
    told = False
    for number, cells in rows:
        if _is_empty(cells, width):
            continue
        if len(cells) > width and _filled_width(cells) > width:
            if not may_have_notes:
                raise InputError(
                    f"{place} {number}: expected {width} fields, found {_filled_width(cells)}; "
                    "quote a text that holds the delimiter, or check `delimiter=` and `quoting=`."
                )
            if not told:
                logger.warning("%s %d and on: left out fields after the first %d.", place, number, width)
            told = True
        yield number, cells if len(cells) == width else [*cells, *[ABSENT] * width][:width]


def _without_total(rows: Iterator[Row], source: str) -> Iterator[Row]:
    """Leave out a last row that holds the word Total, numbers and an empty cell."""
    last = next(rows, None)
    if last is None:
        return
    for row in rows:
        yield last
        last = row
    word, *rest = [text for cell in last[1] if (text := tidy(as_text(cell)))] or [""]
    if (
        TOTAL.fullmatch(word)
        and 0 < len(rest) < len(last[1]) - 1
        and all(number_in(text) is not None for text in rest)
    ):
        logger.warning("%s: dropped the row of totals at the end.", source)
    else:
        yield last
