"""What one column seems to hold."""

from collections.abc import Mapping
from numbers import Real

from ..label_names import UNLABELLED, is_usual_label, number_in, tidy
from ..tables import column_names as vocabulary
from ..tables.column_names import words_of
from ..tables.table import Table, as_text, is_nested


class Column:
    """What a column's name and first values suggest."""

    def __init__(self, table: Table, position: int) -> None:
        self.position = position
        self.name = table.names[position]
        self.reference = self.name if table.has_header else str(position)  # for `columns=`
        self.words = words_of(self.name) if table.has_header else ()
        cells = [row[position] for row in table.sample]
        nested = [cell for cell in cells if is_nested(cell)]
        self.is_nested = bool(nested)
        self.keys = [*{key: None for cell in nested if isinstance(cell, Mapping) for key in cell}]
        self.holds_vectors = any(isinstance(value, Real) for cell in nested[:1] for value in cell)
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

    def is_yes_or_no(self) -> bool:
        return len(self.distinct) == 2 and all(map(is_usual_label, self.distinct))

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


def columns_of(table: Table) -> list[Column]:
    return [Column(table, position) for position in range(table.width)]
