"""Deciding what the labels mean: classes in a fixed order, scores, or no label."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError, listed, shown
from ..label_names import UNLABELLED, identity, match_labels, number_in, polarity, tidy
from ..tables.options import ReadOptions, as_list

logger = logging.getLogger(__name__)

MAX_CLASSES = 1000
FEW_INTEGERS = 10  # more than this many are scores


@dataclass
class Labels:
    names: list[str] | None  # None for scores
    values: dict[str, float]  # the class index or score of each label as written; lacks what means no label


def decide_labels(
    counts: Mapping[str, int],
    places: Mapping[str, str],
    options: ReadOptions,
    declared: Sequence[str] = (),
    known: Sequence[str] | None = None,
) -> Labels:
    """`counts` and `places` give each label as written, how often and where first it occurs.

    `declared` are the classes that the source itself lists, and `known` those of a model.
    """
    tidied = {written: tidy(written) for written in (*declared, *counts)}
    unlabelled = _unlabelled(set(tidied.values()), options, [*declared, *(known or ())])
    tidied = {written: name for written, name in tidied.items() if name not in unlabelled}
    if not tidied:
        return Labels(None, {})
    numbers = {written: number_in(identity(name)) for written, name in tidied.items()}
    words = [written for written, number in numbers.items() if number is None]
    figures = [written for written, name in tidied.items() if number_in(name) is not None]
    classes_asked = options.task in ("classes", "ranking") or (
        options.task is None and bool(known or declared)
    )
    if words and not classes_asked and (figures or options.task == "scores"):
        rows_of_words, rows_of_figures = (sum(counts.get(w, 0) for w in kind) for kind in (words, figures))
        odd, usual = (figures[0], "name") if rows_of_words > rows_of_figures > 0 else (words[0], "number")
        raise InputError(
            f"{places.get(odd, 'The data')}: expected a {usual} as the label, found {shown(odd)}; "
            "mend it, or use --unlabelled to drop such rows or --task classes to keep them."
        )
    scores = {written: number for written, number in numbers.items() if number is not None}
    few_integers = len(set(scores.values())) <= FEW_INTEGERS and all(s.is_integer() for s in scores.values())
    if options.task == "scores" or not (classes_asked or few_integers):
        return Labels(None, scores)

    name_of = _class_names(tidied, counts, declared)
    names = list(dict.fromkeys(name_of.values()))
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"Expected at most {MAX_CLASSES:,} classes, found {len(names):,} ({listed(names, 3)}); "
            "choose another label with --columns, or use --task scores for numbers."
        )
    if known is None or options.positive is not None:
        names = _ordered(names, bool(declared), options.positive)
    indices: Sequence[int] = range(len(names))
    if known and options.positive is not None and [*map(identity, names)] == [*map(identity, known)][::-1]:
        raise InputError(
            f"The model's positive label is {known[1]!r}, not {names[1]!r}; leave out --positive."
        )
    if known is not None and not (options.positive is not None and len(known) == 2):
        present = {name_of[written] for written in counts if written in name_of}
        names = [name for name in names if name in present]
        indices = match_labels(names, known)
    index_of = dict(zip(names, indices, strict=True))
    values: dict[str, float] = {
        written: index_of[name] for written, name in name_of.items() if name in index_of
    }
    return Labels(names if known is None else list(known), values)


def _unlabelled(names: set[str], options: ReadOptions, classes: Sequence[str]) -> set[str]:
    if options.unlabelled is not None:
        return {"", *(tidy(str(value)) for value in as_list(options.unlabelled))}
    markers = UNLABELLED - {"-"} if "+" in names else set(UNLABELLED)
    others = names - markers - {"-1"}
    # -1 is a label in itself beside +1 alone, or on a scale with other negative numbers.
    if others != {"1"} and not any((number_in(name) or 0) < 0 for name in others):
        markers.add("-1")
    return markers - {tidy(name) for name in classes}


def _class_names(
    tidied: dict[str, str], counts: Mapping[str, int], declared: Sequence[str]
) -> dict[str, str]:
    """Each label's class, under its declared name or else its commonest spelling."""
    uses: Counter[str] = Counter()
    for written, name in tidied.items():
        uses[name] += counts.get(written, 0)
    by_use = sorted(uses, key=lambda name: (uses[name], name))
    best = {identity(name): name for name in (*by_use, *declared)}
    return {written: best[identity(name)] for written, name in tidied.items()}


def _ordered(names: list[str], keep_order: bool, positive: str | int | None) -> list[str]:
    if not keep_order:
        names = sorted(names, key=lambda name: (number_in(name) is None, number_in(name), name))
    if positive is not None:
        wanted = identity(str(positive))
        if len(names) != 2 or wanted not in map(identity, names):
            raise InputError(f"--positive must be one of two labels; got {positive!r} for {listed(names)}.")
        return sorted(names, key=lambda name: identity(name) == wanted)
    if len(names) != 2 or all(number_in(name) is not None for name in names):
        return names
    first, second = polarity(*names), polarity(*reversed(names))
    if first == second:
        logger.info("Taking %r as the positive label; --positive overrides that.", names[1])
    return names[::-1] if first > second else names
