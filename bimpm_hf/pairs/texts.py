"""A table of one text a row: plain, or in groups such as intents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, listed
from ..tables.column_names import FIRST, METADATA, SECOND, TEXT, names_a_key
from ..tables.options import ReadOptions, as_list
from ..tables.records import Fields
from ..tables.table import Table, as_text
from ..terminal import printable
from .collection import Collection, collection_in, read_collection
from .column_contents import Column, columns_of
from .sources import name_of

GROUP = {"intent", "category", "class", "label", "group", "cluster", "topic", "tag", "kategorie", "意图"}
BESIDE_GROUP = {"id", "name", "text", "faq", "gold", "true"}  # as in cluster_id and label_text


@dataclass(frozen=True, eq=False)
class Texts:
    texts: list[str]  # empty where a row is blank
    groups: list[str] | None  # empty where a row has none
    fields: Fields | None  # where the texts were records
    origin: str
    has_other_columns: bool = False  # than one of text, the group and ids

    @property
    def is_labelled(self) -> bool:
        return any(self.groups or ())

    @classmethod
    def of(cls, found: Collection, source: str) -> Texts:
        groups = "no groups" if found.groups is None else f"groups {found.group_column!r}"
        origin = printable(f"{source}: texts {'+'.join(found.columns)!r}, {groups}")
        fields = [found.columns] * 2 if len(found.columns) > 1 else None
        others = set(found.names) - {*found.columns, found.group_column}
        return cls(
            found.texts, found.groups, fields, origin, bool(fields) or not all(map(names_a_key, others))
        )


def distinct(texts: Iterable[str]) -> list[str]:
    """Without blank ones, and without the spaces around them."""
    return list(filter(None, dict.fromkeys(map(str.strip, texts))))


def read_texts(source: Any, options: ReadOptions) -> Texts:
    """Any source of a collection, without groups."""
    names = ("columns", "encoding", "delimiter", "quoting", "header", "sheet", "split")
    given = {name: getattr(options, name) for name in names}
    found = read_collection(source, fields=known_fields(options), **given)
    return Texts.of(found, name_of(source))


def read_groups(table: Table, options: ReadOptions) -> Texts:
    columns, group = options.columns, options.group
    if group is None and len(given := as_list(columns or ())) == 2:
        columns, group = given[:1], given[1]
    if group is None:
        group = group_column(table).position
    group_at = table.position(group, "`group=`")
    if columns is None and not options.fields and len(texts := text_columns(table, {group_at})) == 1:
        columns = [texts[0].position]
    found = collection_in(table, columns, group_at, known_fields(options))
    no_group = {as_text(value).strip() for value in as_list(options.unlabelled or ())}
    found.groups = ["" if group in no_group else group for group in found.groups or ()]
    return Texts.of(found, table.source)


def known_fields(options: ReadOptions) -> Sequence[str] | None:
    """A model's, for the side of a pair that a collection is on."""
    return options.fields[1] if options.fields else None


def holds_groups(table: Table, options: ReadOptions) -> bool:
    """Whether a table without labelled pairs has one text a row, and a column that is a group by its name."""
    columns = columns_of(table)
    groups = [column for column in columns if names_a_set(column)]
    if options.group is not None:
        groups = [Column(table, table.position(options.group, "`group=`"))]
    taken = {column.position for column in groups}
    if options.columns is not None:
        given = as_list(options.columns)
        return bool(groups) if len(given) == 1 else len(given) == 2 and table.find(given[1]) in taken
    # Beside one text, a yes or no is the label of a pair whose other text is missing.
    if options.group is None and all(column.is_yes_or_no() for column in groups):
        return False
    return len(text_columns(table, taken)) == 1


def text_columns(table: Table, groups: set[int]) -> list[Column]:
    """What is left beside groups, ids and numbers. Beside a column named as a text, only prose counts."""
    found = [
        column
        for column in columns_of(table)
        if column.position not in groups and not names_a_set(column)
        if column.may_hold_text() and column.values and not column.is_numeric
    ]
    named = [column for column in found if column.is_named((TEXT | FIRST | SECOND) - METADATA)]
    return [column for column in found if column in named or column.holds_prose()] if named else found


def names_a_set(column: Column) -> bool:
    words = set(column.words)
    return bool(words & GROUP) and words <= GROUP | BESIDE_GROUP and not column.is_nested


def group_column(table: Table) -> Column:
    """The column that is named like a group; else, of two columns, the one whose values repeat."""
    columns = columns_of(table)
    found = sorted(filter(names_a_set, columns), key=lambda column: column.is_numeric)
    if not found and len(columns) == 2:
        found = [column for column in columns if 0 < len(column.distinct) < 0.8 * len(column.values)]
    if len({partition(table, column) for column in found}) != 1:
        raise InputError(
            f"Expected one column of groups in {table.source}, which has "
            f"{listed(column.name for column in found or columns)}; name it with `group=`."
        )
    return found[0]


def partition(table: Table, column: Column) -> tuple[int, ...]:
    """Equal for two columns that group the rows alike, as a number and its name do."""
    numbers: dict[str, int] = {}
    return tuple(numbers.setdefault(as_text(row[column.position]), len(numbers)) for row in table.sample)


def are_nested(table: Table, one: Column, other: Column) -> bool:
    """Whether the values of one of two columns tell those of the other, and both repeat."""
    first, second = partition(table, one), partition(table, other)
    counts = len(set(first)), len(set(second))
    return min(counts) > 1 and len(set(zip(first, second, strict=True))) == max(counts) < len(first)
