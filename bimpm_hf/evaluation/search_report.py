"""How a saved model does at a search with known answers."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..pairs.matches import Matches
from ..pairs.pairs import Pairs
from ..pairs.sources import name_of, open_source
from ..pairs.texts import Texts, read_groups, read_texts
from ..runtime.matcher import Matcher
from ..search.judge import Judge
from ..search.storage import is_index, read_index
from ..search.trial import Outcome, Trial
from ..tables.options import ReadOptions
from ..tables.table import as_text
from ..terminal import printable
from .searches import search_metrics, threshold_metrics

logger = logging.getLogger(__name__)

WORST_SHOWN = 5


def search_to_measure(split: Pairs | Texts, data: Any, collection: Any, options: ReadOptions) -> Matches:
    """Texts in groups search `collection`, else the training split, else each other."""
    matches = Matches.of(split)
    if isinstance(split, Pairs):
        return matches if collection is None else matches.adding(read_searched(collection, options).texts)
    if collection is not None:
        searched = read_searched(collection, replace(options, task="groups", split=None))
    elif options.split != "train" and has_training_split(data, options):
        searched = read_searched(data, replace(options, task="groups", split="train"))
    else:
        logger.info("Each text searches the others; `collection=` gives other texts to search.")
        return matches
    if searched.groups is None:
        raise InputError(f"Expected texts in groups, but {searched.origin} has none; index it with `group=`.")
    logger.info("Searching %s.", searched.origin)
    return matches.against(Matches.of(searched))


def has_training_split(data: Any, options: ReadOptions) -> bool:
    """Beside another."""
    if name_of(data) == "-":
        return False
    with open_source(data, replace(options, split=None)) as opened:
        return len(opened.splits) > 1 and "train" in opened.splits


def read_searched(source: Any, options: ReadOptions) -> Texts:
    if is_index(source):
        corpus = read_index(Path(source).expanduser()).corpus
        return Texts(
            corpus.texts, corpus.groups and [*map(as_text, corpus.groups)], None, printable(str(source))
        )
    if options.task != "groups":
        return read_texts(source, ReadOptions(encoding=options.encoding, fields=options.fields))
    with open_source(source, options) as opened:
        return read_groups(next(iter(opened.splits.values()))(), options)


def measure_search(
    matcher: Matcher, matches: Matches, threshold: float | None
) -> tuple[dict[str, float], str]:
    """The metrics, and the worst mistakes."""
    if not matches.answerable:
        raise InputError(
            "No query has a match in the collection, so there is nothing to measure; "
            "give a `collection=` with the same groups."
        )
    judge = Judge(matcher, None, None)
    queries, texts = judge.shelves(matches.queries, matches.texts)
    without = len(matches.queries) - matches.answerable
    if not without:
        logger.info("To stand for queries with no match, each is asked again with its answers taken out.")
    trial = Trial(matches, texts.similar(queries), twice=not without)
    outcomes = list(trial.outcomes(texts.scores(queries, trial.queries, trial.texts), judge.pooling))

    has_groups = matches.groups is not None
    metrics = search_metrics(outcomes, has_groups)
    threshold = judge.stored_threshold(has_groups) if threshold is None else threshold
    if (threshold := judge.threshold(threshold, for_cosines=0)) is not None:
        metrics |= threshold_metrics(outcomes, threshold) | {"threshold": threshold}
    return metrics | {"queries": matches.answerable, "no_match_queries": without}, worst_hits(outcomes)


def worst_hits(outcomes: list[Outcome]) -> str:
    wrong = [each for each in outcomes if each.answers and each.found[0] not in each.answers]
    lines = []
    for each in sorted(wrong, key=lambda each: -each.score)[:WORST_SHOWN]:
        lines.append(f"  {each.query[:200]}")
        lines += [
            f"    expected {each.answers[0][:200]}",
            f"    found {each.found[0][:200]} at {each.score:.2f}",
        ]
    return "\n".join(["Worst mistakes", *map(printable, lines)]) if lines else ""
