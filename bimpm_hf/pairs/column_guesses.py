"""Guessing the columns of the two texts, the label and the group from names and first values."""

from itertools import permutations

from ..errors import InputError, listed
from ..tables import column_names as vocabulary
from ..tables.column_names import names_a_group
from ..tables.table import Table, as_text
from .column_contents import Column

USUAL_STEMS = (vocabulary.TEXT | vocabulary.FIRST | vocabulary.SECOND) - vocabulary.METADATA


def guess_texts(columns: list[Column], table: Table) -> list[Column]:
    possible = [column for column in columns if column.may_hold_text()]
    if (both := twins(possible)) and not has_a_query(columns, both):
        return both
    firsts = [column for column in columns if column.is_named(vocabulary.FIRST)]
    seconds = [column for column in columns if column.is_named(vocabulary.SECOND)]
    named = [column for column in possible if column in firsts + seconds or column.is_named(vocabulary.TEXT)]
    filled = [column for column in possible if column.values and not column.is_numeric]
    other_uses = vocabulary.METADATA | vocabulary.LABEL
    free = [column for column in filled if column in named or other_uses.isdisjoint(column.words)]
    prose = [column for column in free if column.holds_prose()]
    if both and (sum(map(Column.holds_prose, named)) != 2 or not USUAL_STEMS.isdisjoint(both[0].words)):
        raise _several_texts([column for column in columns if column in both + named], table)
    for candidates in (  # from the best evidence to the weakest
        [column for column in named if column.holds_prose()],
        prose,
        named,
        free,
        [column for column in free if not column.holds_categories()],
        [column for column in filled if column.holds_prose()],
        twins([column for column in columns if not column.is_nested]),
        [column for column in firsts + seconds if vocabulary.LABEL.isdisjoint(column.words)],
        possible if len(columns) == 2 else [],
    ):
        if len(candidates) == 2:
            return sorted(candidates, key=lambda column: (column in seconds) - (column in firsts))
        if len(candidates) > 2 and candidates is prose:
            break
    if len(candidates := prose if len(prose) > 2 else filled) > 2:
        raise _several_texts(candidates, table)
    raise InputError(
        f"Expected two columns of text in {table.source}, which has {listed(table.names)}; "
        "name them with `columns='TEXT,TEXT_PAIR,LABEL'`, or check `delimiter=`. "
        "Training on one text a row needs a `group=` or a `teacher=`."
    )


def has_a_query(columns: list[Column], twins: list[Column]) -> bool:
    """Whether the twins may be two candidates for another column, as passage1 and passage2 for a query."""
    if any("pair" in twin.words or not vocabulary.FIRST.isdisjoint(twin.words) for twin in twins):
        return False
    queries = USUAL_STEMS if USUAL_STEMS.isdisjoint(twins[0].words) else vocabulary.FIRST
    others = [column for column in columns if column not in twins]
    return any(column.is_named(queries - vocabulary.METADATA) and column.holds_prose() for column in others)


def twins(columns: list[Column]) -> list[Column]:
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
            usual = stem <= USUAL_STEMS
            if usual or (first.holds_prose() and second.holds_prose()):
                ranked.append(((not usual, len(stem)), [first, second]))
    best = [both for rank, both in ranked if rank == min(rank for rank, _ in ranked)]
    return best[0] if len(best) == 1 else []


def is_group(column: Column, table: Table, text: int) -> bool:
    """Named like a question's id, and standing for one question (give or take a misprint)."""
    if not (names_a_group(column.name) and column.values):
        return False
    questions = {(as_text(row[column.position]), as_text(row[text]).strip()) for row in table.sample}
    return len(questions) <= 1.2 * len({key for key, _ in questions})


def guess_label(others: list[Column], texts: list[str], table: Table) -> int | None:
    """`texts` are the two sides as `columns=` would name them."""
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
                f"{_option_for([*texts, candidates[0 if table.has_header else -1].reference])}."
            )
        if candidates and candidates[0].is_nested:
            raise _nested_label(candidates[0], texts, table)
        if candidates:
            return candidates[0].position
    return None


def _several_texts(columns: list[Column], table: Table) -> InputError:
    return InputError(
        f"{table.source} has several columns of text ({listed(column.name for column in columns)}); "
        f"name the two, as in {_option_for([column.reference for column in columns[:2]])}"
        ", and then any label. + joins a side's columns."
    )


def _nested_label(label: Column, texts: list[str], table: Table) -> InputError:
    if not label.keys:
        return InputError(
            f"{table.source} has lists of labels in {label.name!r}; these need transformers' Trainer, with "
            "problem_type multi_label_classification. Here, give each pair one label."
        )
    return InputError(
        f"{table.source} has {listed(label.keys)} inside {label.name!r}; "
        f"choose one, as in {_option_for([*texts, f'{label.name}.{label.keys[0]}'])}."
    )


def _option_for(references: list[str]) -> str:
    return f"`columns={','.join(references)!r}`"
