"""Deciding what the labels mean: classes in a fixed order, scores, or no label."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import InputError, listed, shown
from ..label_names import UNLABELLED, folded, identity, match_labels, number_in, polarity, tidy
from ..tables.column_names import SCORE
from ..tables.options import ReadOptions, as_list
from ..task import Task

logger = logging.getLogger(__name__)

MAX_CLASSES = 1000
FEW_INTEGERS = 10  # more than this many are scores
RARE = 0.1  # up to this share of the rows, a mark such as -1 means no label
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass
class LabelColumn:
    """The labels of all splits, as written."""

    counts: list[Counter[str]] = field(default_factory=list)  # one for each split
    places: dict[str, str] = field(default_factory=dict)  # where each first occurs
    words: Sequence[str] = ()  # of the column's name
    declared: Sequence[str] = ()  # the classes that the source itself lists
    is_settled: bool = False  # its type says whether it holds scores, and in which order its classes are


@dataclass
class Labels:
    task: Task
    values: dict[str, float]  # the class index or score of each label as written; lacks what means no label


def decide_labels(column: LabelColumn, options: ReadOptions, known: Task | None = None) -> Labels:
    """`known` is the task of a model, in whose terms the labels are wanted."""
    unlabelled = _unlabelled(column, options, known)
    counts = Counter(dict.fromkeys(column.declared, 0))
    for split_counts in column.counts:
        counts.update(split_counts)
    counts = Counter({label: count for label, count in counts.items() if tidy(label) not in unlabelled})
    if not counts.total():
        return Labels(Task("scores"), {})
    if not _are_scores(counts, column, options, known):
        return _classes(counts, column, options, known)
    if known and known.kind != "scores":
        raise InputError(
            f"The model gives the probability of {listed(known.outputs)}, but the labels are scores; "
            "choose others with `columns=`."
        )
    return Labels(known or Task("scores"), _scores(counts, column.places))


def _unlabelled(column: LabelColumn, options: ReadOptions, known: Task | None) -> set[str]:
    if options.unlabelled is not None:
        return {"", *(tidy(str(value)) for value in as_list(options.unlabelled))}
    if column.is_settled:
        return {""}
    names = {tidy(label) for label in column.places}
    marks = UNLABELLED - {"-"} if "+" in names else set(UNLABELLED)
    others = names - marks - {"-1"}
    # -1 is a label in itself beside +1 alone, or on a scale with other negative numbers.
    if others != {"1"} and not any((number_in(name) or 0) < 0 for name in others):
        marks.add("-1")
    marks -= {tidy(name) for name in (*column.declared, *(known.names if known else ()))}

    # A common mark may be a class, if it is of the labels' kind: a number among numbers, a name among names.
    among_numbers = all(number_in(identity(name)) is not None for name in others)
    for mark in sorted(marks & names & ({"-1"} if among_numbers else {"-", "?", "na", "n/a"})):
        rows: Counter[str] = Counter()
        for counts in column.counts:
            if any(tidy(label) in others for label in counts):  # else it is a test set with hidden labels
                for label, count in counts.items():
                    rows[tidy(label)] += count
        if rows[mark] > max(1, RARE * (rows.total() - rows[""])):
            raise InputError(
                f"{rows[mark]:,} of {rows.total():,} rows have the label {mark!r}, which may mean no label; "
                f"give `unlabelled=''` to keep it as a label, or `unlabelled={mark!r}` to drop those rows."
            )
    return marks


def _are_scores(counts: Counter[str], column: LabelColumn, options: ReadOptions, known: Task | None) -> bool:
    if options.task:
        return options.task == "scores"
    numbers = {number_in(identity(label)) for label in counts}
    are_whole = all(number is None or number.is_integer() for number in numbers)
    if known and known.kind == "scores":
        return not (are_whole and len(numbers) == 2 and None not in numbers) and numbers != {None}
    if known:
        return not are_whole and not any(number_in(name) is not None for name in known.names)
    if column.declared or column.is_settled:
        return not column.declared
    figures = [label for label in counts if number_in(tidy(label)) is not None]
    if None in numbers:
        if 0 < 2 * sum(counts[label] for label in figures) < counts.total():
            raise _odd_label(figures[0], "name", column.places)
        return bool(figures)
    if not are_whole or len(numbers) > FEW_INTEGERS:
        return True
    if len(numbers) > 2 and SCORE.isdisjoint(column.words):
        logger.info(
            "Taking %d whole numbers as classes; if they are grades, use `task='scores'`.", len(numbers)
        )
        return False
    return len(numbers) > 2


def _odd_label(label: str, usual: str, places: dict[str, str]) -> InputError:
    return InputError(
        f"{places.get(label, 'The data')}: expected a {usual} as the label, found {shown(label)}; "
        "mend it, or use `unlabelled=` to drop such rows or `task='classes'` to keep them."
    )


def _scores(counts: Counter[str], places: dict[str, str]) -> dict[str, float]:
    has_hundreds = any(re.fullmatch(r"\d{3}", label.strip()) for label in counts)  # else 3.200 is 3.2
    for mark in ",." if has_hundreds else ",":
        marked = [label for label in counts if mark in label]
        if marked and all(THOUSANDS.fullmatch(label.strip()) for label in marked):
            raise InputError(
                f"{places.get(marked[0], 'The data')}: the {mark!r} in {shown(marked[0])} may mark thousands "
                "or decimals; write scores as in 1200 or 1.2."
            )
    scores = {}
    for label in counts:
        if (score := number_in(identity(label))) is None:
            raise _odd_label(label, "number", places)
        scores[label] = score
    return scores


def _classes(counts: Counter[str], column: LabelColumn, options: ReadOptions, known: Task | None) -> Labels:
    name_of = {label: label for label in counts} if column.declared else _class_names(counts)
    if column.declared:  # a later split may be a file that spells them otherwise
        spelled = {identity(name): name for name in column.declared}
        name_of |= {
            label: spelled.get(identity(label), label) for label in counts.keys() - {*column.declared}
        }
    names = list(dict.fromkeys(name_of.values()))
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"Expected at most {MAX_CLASSES:,} classes, found {len(names):,} ({listed(names, 3)}); "
            "choose another label with `columns=`, or use `task='scores'` for numbers."
        )
    if not column.declared:
        names.sort(key=lambda name: (number_in(name) is None, number_in(name), name))
    if known and known.kind != "scores":
        if len(names) > 2 or (known.kind == "classes" and options.positive is None):
            present = {name_of[label] for label in +counts}  # a declared class need not occur
            names = [name for name in names if name in present]
        index_of = dict(zip(names, _places_in_model(names, known, options, column), strict=True))
        names = list(known.names)
    elif known and len(names) != 2:
        raise InputError(
            f"The model gives a score, but the labels are {listed(names)}; choose others with `columns=`."
        )
    else:
        names = _positive_last(names, options.positive, column.is_settled)
        index_of = {name: index for index, name in enumerate(names)}
    values: dict[str, float] = {label: index_of[name] for label, name in name_of.items() if name in index_of}
    return Labels(Task("classes", tuple(names)), values)


def _class_names(counts: Counter[str]) -> dict[str, str]:
    """Each label's class, under its commonest spelling. Only a whole column shows which spellings agree."""
    plain = {folded(label) for label in counts}
    has_neutral = "n" in plain and bool(plain & {"f", "false"}) and not plain & {"y", "yes"}  # T, F and N
    has_third = has_neutral or len(plain & {"y", "n", "t", "f"}) == 3
    is_yes_or_no = all(identity(name) in ("0", "1") for name in plain) and not has_third
    are_whole = all((number := number_in(name)) is not None and number.is_integer() for name in plain)
    spelling = tidy if is_yes_or_no or are_whole else folded
    uses: Counter[str] = Counter()
    for label, count in counts.items():
        uses[spelling(label)] += count

    def key(name: str) -> str:
        return identity(name) if is_yes_or_no else re.sub(r"(?<=\w)[_-](?=[^\W\d])", " ", name)

    commonest = {key(name): name for name in sorted(uses, key=lambda name: (uses[name], name))}
    return {label: commonest[key(spelling(label))] for label in counts}


def _places_in_model(names: list[str], known: Task, options: ReadOptions, column: LabelColumn) -> list[int]:
    """Where the data's classes are among a model's."""
    if options.positive is not None:
        ordered = _positive_last(names, options.positive)
        if [*map(identity, ordered)] == [*map(identity, known.names)][::-1]:
            raise InputError(
                f"The model's positive label is {known.names[1]!r}, not {ordered[1]!r}; omit `positive=`."
            )
        if len(known.names) == 2:
            return [ordered.index(name) for name in names]
    if known.kind == "classes" or len(known.outputs) > 1:
        return match_labels(names, known.names)
    # One output says how well two texts match, whatever the data calls that.
    own = known.names[-1]
    if len(names) <= 2 and (named := [name for name in names if identity(name) == identity(own)]):
        return [int(name == named[0]) for name in names]
    if len(names) == 2:
        ordered = _positive_last(names, None, column.is_settled)
        return [ordered.index(name) for name in names]
    if len(names) == 1 and (sign := polarity(names[0], own)):
        return [int(sign > 0)]
    raise InputError(
        f"The model gives the probability of {own!r}, but the labels are {listed(names)}; "
        "choose others with `columns=`."
    )


def _positive_last(names: list[str], positive: str | int | None, is_settled: bool = False) -> list[str]:
    if positive is not None:
        wanted = identity(str(positive))
        if len(names) != 2 or wanted not in map(identity, names):
            raise InputError(f"`positive=` must be one of two labels; got {positive!r} for {listed(names)}.")
        return sorted(names, key=lambda name: identity(name) == wanted)
    if is_settled or len(names) != 2 or all(number_in(name) is not None for name in names):
        return names
    first, second = polarity(*names), polarity(*reversed(names))
    if first == second:
        logger.info("Taking %r as the positive label; `positive=` overrides that.", names[1])
    return names[::-1] if first > second else names
