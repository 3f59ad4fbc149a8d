"""Choosing the columns that hold the two texts, the label and the group."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from ..errors import InputError, listed, shown
from ..label_names import UNLABELLED, is_usual_label, number_in, tidy
from ..tables import column_names as vocabulary
from ..tables.column_names import names_a_group, words_of
from ..tables.options import ReadOptions, as_list, position_of
from ..tables.table import ABSENT, Table, as_text, is_nested


@dataclass(frozen=True)
class Columns:
    """Positions in a row."""

    text: int
    text_pair: int
    label: int | None = None
    group: int | None = None

    def described(self, table: Table) -> str:
        text, text_pair = (shown(table.names[position]) for position in (self.text, self.text_pair))
        label = "" if self.label is None else f", label {shown(table.names[self.label])}"
        return f"texts {text} and {text_pair}{label}"


class Column:
    """What a column's name and first values suggest."""

    def __init__(self, table: Table, position: int) -> None:
        self.position = position
        self.name = table.names[position]
        self.words = words_of(self.name) if table.has_header else ()
        cells = [row[position] for row in table.sample]
        self.is_nested = any(map(is_nested, cells))
        values = [] if self.is_nested else [tidy(as_text(cell)[:200]) for cell in cells]
        self.values = [value for value in values if value not in UNLABELLED]
        self.distinct = set(self.values)
        self.numbers = [number for value in self.values if (number := number_in(value)) is not None]
        self.is_numeric = len(self.numbers) > 0.8 * len(self.values)
        self.is_id = not vocabulary.ID.isdisjoint(self.words) and "label" not in self.words

    def holds_known_labels(self) -> bool:
        if not self.is_numeric:
            return sum(map(is_usual_label, self.values)) > len(self.values) / 2
        if not all(number.is_integer() for number in self.numbers):
            return True
        return max(map(abs, self.numbers)) <= 10 and not self.counts_rows()

    def counts_rows(self) -> bool:
        many = len(self.distinct) > 5 or len(self.distinct) == len(self.values) > 2
        return many and self.numbers == sorted(self.numbers)

    def identifies_rows(self) -> bool:
        return len(self.distinct) == len(self.values) > 10

    def holds_categories(self) -> bool:
        return not self.is_numeric and 0 < len(self.distinct) <= min(50, len(self.values) * 2 / 3)

    def may_hold_text(self) -> bool:
        """Enough for a column whose name says that it does."""
        return not (self.is_id or self.is_nested or (len(self.values) > 1 and self.holds_known_labels()))

    def holds_prose(self) -> bool:
        # Scripts from Thai on may be written without spaces.
        prose = sum(" " in value or (len(value) > 3 and max(value) >= "\u0e00") for value in self.values)
        return prose > len(self.values) / 3

    def is_named(self, words: set[str]) -> bool:
        return not words.isdisjoint(self.words) and words.union(["text"]).issuperset(self.words)


def choose_columns(table: Table, options: ReadOptions, *, labelled: bool = True) -> Columns:
    """With `labelled=False`, only the texts are looked for."""
    if not table.sample:
        raise InputError(f"{table.source} has no rows; expected rows with two texts each.")
    columns = [Column(table, position) for position in range(len(table.names))]
    if options.columns is not None:
        wanted = as_list(options.columns)
        if len(wanted) not in (2, 3):
            raise InputError(
                f"`columns=` takes TEXT,TEXT_PAIR or TEXT,TEXT_PAIR,LABEL, not {listed(wanted)}."
            )
        chosen = [_find(name, table, "`columns=`") for name in wanted[: 2 + labelled] if name is not None]
        if len(set(chosen)) < max(2, len(chosen)):
            raise InputError(f"`columns=` needs different columns, not {listed(wanted)}.")
        text, text_pair = chosen[:2]
        label = chosen[2] if chosen[2:] else None
    else:
        texts = _texts(columns, table)
        text, text_pair = (column.position for column in texts)
        label = _label([c for c in columns if c not in texts], texts, table) if labelled else None
    group = None
    if labelled and options.group is not None:
        group = _find(options.group, table, "`group=`")
    elif labelled:
        unused = [column for column in columns if column.position not in (text, text_pair, label)]
        group = next((column.position for column in unused if _is_group(column, table, text)), None)
    return Columns(text, text_pair, label, group)


def same_columns(table: Table, names: list[str], columns: Columns) -> Columns | None:
    """The columns that were chosen among `names` for another split, if this one has them too."""
    if not table.has_header:
        return columns if table.names == names else None
    text, text_pair, label, group = (
        None if position is None else position_of(names[position], table.names)
        for position in vars(columns).values()
    )
    if text is None or text_pair is None:
        return None
    if label is None:  # it may go by another name here
        new = [Column(table, at) for at, name in enumerate(table.names) if position_of(name, names) is None]
        label = _label(new, [Column(table, text), Column(table, text_pair)], table)
    return Columns(text, text_pair, label, group)


def read_pairs(table: Table, columns: Columns) -> Iterator[tuple[int, str, str, Any]]:
    """Each row's number, its two texts and its cells."""
    needed = [columns.text, columns.text_pair]
    if columns.label is not None and not table.has_records:
        needed.append(columns.label)
    for number, cells in table.rows:
        if any(cell is ABSENT for cell in cells):
            for position in needed:
                if cells[position] is ABSENT:
                    raise InputError(
                        f"{table.place(number)}: there is no field for {table.names[position]!r}; "
                        "complete the row or remove it."
                    )
            cells = [None if cell is ABSENT else cell for cell in cells]
        yield (
            number,
            table.text(number, cells[columns.text]),
            table.text(number, cells[columns.text_pair]),
            cells,
        )


def _find(wanted: str | int, table: Table, option: str) -> int:
    position = position_of(wanted, table.names)
    if position is None:
        raise InputError(
            f"{table.source} has no column {wanted!r}; give {option} names or 0-based positions "
            f"among {listed(table.names)}."
        )
    return position


def _option_for(columns: list[Column], table: Table) -> str:
    names = [column.name if table.has_header else str(column.position) for column in columns]
    return f"`columns={','.join(names)!r}`"


def _texts(columns: list[Column], table: Table) -> list[Column]:
    possible = [column for column in columns if column.may_hold_text()]
    if twins := _twins(possible):
        return twins
    firsts = [column for column in columns if column.is_named(vocabulary.FIRST)]
    seconds = [column for column in columns if column.is_named(vocabulary.SECOND)]
    named = [column for column in possible if column in firsts + seconds or column.is_named(vocabulary.TEXT)]
    filled = [column for column in possible if column.values and not column.is_numeric]
    other_uses = vocabulary.METADATA | vocabulary.LABEL
    free = [column for column in filled if column in named or other_uses.isdisjoint(column.words)]
    prose = [column for column in free if column.holds_prose()]
    for candidates in (  # from the best evidence to the weakest
        [column for column in named if column.holds_prose()],
        prose,
        named,
        free,
        [column for column in free if not column.holds_categories()],
        [column for column in filled if column.holds_prose()],
        _twins([column for column in columns if not column.is_nested]),
        [column for column in firsts + seconds if vocabulary.LABEL.isdisjoint(column.words)],
        possible if len(columns) == 2 else [],
    ):
        if len(candidates) == 2:
            return sorted(candidates, key=lambda column: (column in seconds) - (column in firsts))
        if len(candidates) > 2 and candidates is prose:
            break
    if len(candidates := prose if len(prose) > 2 else filled) > 2:
        raise InputError(
            f"{table.source} has several columns of text ({listed(column.name for column in candidates)}); "
            f"name the two, as in {_option_for(candidates[:2], table)}, and then any label."
        )
    raise InputError(
        f"Expected two columns of text in {table.source}, which has {listed(table.names)}; "
        "name them with `columns='TEXT,TEXT_PAIR,LABEL'`, or check `delimiter=`."
    )


def _twins(columns: list[Column]) -> list[Column]:
    """The columns named like `sentence1` and `sentence2`, rather than their parse trees or sources."""
    ranked = []
    for first, second in permutations([column for column in columns if column.words], 2):
        if (first.words, second.words) == (("text",), ("text", "pair")):
            return [first, second]
        differences = [pair for pair in zip(first.words, second.words, strict=False) if pair[0] != pair[1]]
        if (
            len(first.words) == len(second.words)
            and len(differences) == 1
            and differences[0] in vocabulary.TWIN_MARKS
        ):
            stem = set(first.words) & set(second.words)
            usual = stem <= (vocabulary.TEXT | vocabulary.FIRST | vocabulary.SECOND) - vocabulary.METADATA
            if usual or (first.holds_prose() and second.holds_prose()):
                ranked.append(((not usual, len(stem)), [first, second]))
    best = [twins for rank, twins in ranked if rank == min(rank for rank, _ in ranked)]
    return best[0] if len(best) == 1 else []


def _is_group(column: Column, table: Table, text: int) -> bool:
    """Named like a question's id, and standing for one question (give or take a misprint)."""
    if not (names_a_group(column.name) and column.values):
        return False
    questions = {(as_text(row[column.position]), as_text(row[text]).strip()) for row in table.sample}
    return len(questions) <= 1.2 * len({key for key, _ in questions})


def _label(others: list[Column], texts: list[Column], table: Table) -> int | None:
    others = [column for column in others if not (column.is_id or names_a_group(column.name))]
    plain = [
        column
        for column in others
        if vocabulary.METADATA.isdisjoint(column.words) and not column.is_nested
        if column.holds_known_labels() or column.holds_categories() or not column.holds_prose()
    ]
    named = [column for column in plain if not vocabulary.LABEL.isdisjoint(column.words)]
    filled = [column for column in plain if column.values]
    for candidates in (
        [column for column in others if column.words == ("label",)],
        [column for column in others if column.words in (("labels",), ("gold", "label"), ("gold",))],
        [column for column in plain if table.class_names(column.position)],
        [column for column in named if column.values],
        named,
        [column for column in filled if column.holds_known_labels()],
        [column for column in filled if column.holds_categories() and not column.holds_prose()],
        [
            column
            for column in filled
            if column.position == len(table.names) - 1 == 2 and not column.identifies_rows()
        ],
    ):
        if len(candidates) > 1:
            raise InputError(
                f"{table.source} has several columns that could be the label "
                f"({listed(column.name for column in candidates)}); choose one, as in "
                f"{_option_for([*texts, candidates[0]], table)}."
            )
        if candidates:
            return candidates[0].position
    return None
