"""Reading data to learn from, whether it holds pairs, texts in groups or plain texts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ..errors import InputError
from ..tables.options import ReadOptions, as_list
from ..tables.table import Table
from ..task import Task
from .column_contents import Column, columns_of
from .columns import labelled_columns, require_fields
from .pairs import Pairs
from .sources import name_of, open_source
from .split_names import only_split, scoring_order
from .splits import WrittenSplit, as_pairs, read_written
from .texts import Texts, are_nested, holds_groups, names_a_set, read_groups, read_texts

Written = dict[str, WrittenSplit] | dict[str, Texts]


def read_data(
    source: Any, options: ReadOptions, known: Task | None = None, may_be_plain: bool = False
) -> dict[str, Pairs] | dict[str, Texts]:
    """With `known`, a model's task, the labels come in that model's terms."""
    return settled(read_layout(source, options, may_be_plain), options, known)


def read_scored_split(source: Any, options: ReadOptions, known: Task | None = None) -> Pairs | Texts:
    """The labelled split to measure a model on: a test split, else a validation split."""
    with open_source(source, options) as opened:
        tiers = scoring_order(opened.splits)
        for tier in tiers:
            written = _read_tables({name: opened.splits[name] for name in tier}, options)
            for split in written.values():
                if isinstance(split, WrittenSplit):
                    require_fields(split.table, split.columns, options)
            splits = settled(written, options, known)
            if labelled := [name for name, split in splits.items() if split.is_labelled]:
                return splits[only_split(labelled)]
    if training := [name for name in opened.splits if not any(name in tier for tier in tiers)]:
        raise InputError(
            f"Only a training split may have labels; give `split={training[0]!r}` to evaluate on it."
        )
    raise InputError(
        "The data has no labels to evaluate against; name their column with `columns=`, add "
        "`task='matches'` if each row is a match, or use predict."
    )


def read_layout(source: Any, options: ReadOptions, may_be_plain: bool) -> Written:
    source = list(source) if isinstance(source, Iterator) else source  # it may be read twice
    is_ungrouped = may_be_plain and options.task is None and options.group is None
    if is_ungrouped and len(as_list(options.columns or ())) == 1:
        return {"train": read_texts(source, options)}
    try:
        with open_source(source, options) as opened:
            return _read_tables(opened.splits, options)
    except InputError:
        # Only now, since pairs with a space after each comma look like lines of plain text.
        if is_ungrouped and options.columns is None and name_of(source) != "-":
            with suppress(InputError):
                if not (texts := read_texts(source, options)).has_other_columns:
                    return {"train": texts}
        raise


def settled(written: Any, options: ReadOptions, known: Task | None) -> dict[str, Pairs] | dict[str, Texts]:
    """With the meaning of any labels decided."""
    are_texts = all(isinstance(split, Texts) for split in written.values())
    return written if are_texts else as_pairs(written, options, known)


def _read_tables(tables: dict[str, Callable[[], Table]], options: ReadOptions) -> Written:
    """The first split decides for all."""
    first = next(iter(tables))
    table = tables[first]()
    tables = tables | {first: lambda: table}
    if _are_groups(table, options):
        opened = ((name, open_table()) for name, open_table in tables.items())
        return {
            name: read_groups(each, options)
            for name, each in opened
            if name == first or not _hides_groups(each, table)
        }
    return read_written(tables, options)


def _hides_groups(later: Table, first: Table) -> bool:
    """A test split often comes without its answers, and is then of no use here."""
    missing = [column for column in columns_of(first) if later.find(column.name) is None]
    return any(map(names_a_set, missing)) and not any(map(names_a_set, columns_of(later)))


def _are_groups(table: Table, options: ReadOptions) -> bool:
    if options.task or not holds_groups(table, options):
        return options.task == "groups"
    columns = labelled_columns(table, options)
    if columns is None or columns.label is None:
        return True
    # A pair's label varies with both texts. One that only numbers a category is that of a group.
    categories = (Column(table, at) for at in columns.text + columns.text_pair)
    label = Column(table, columns.label)
    return any(names_a_set(column) and are_nested(table, column, label) for column in categories)
