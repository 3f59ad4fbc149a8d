"""The rows to train on, and the rows to choose the best epoch with."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from ..errors import InputError, listed
from ..evaluation.metrics import measure
from ..pairs.matches import Matches
from ..pairs.pairs import Pairs
from ..pairs.texts import Texts
from ..runtime.sentences import number
from ..search.mining import Miner
from .exam import Exam

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 10_000


@dataclass(frozen=True)
class Splits:
    """The last three are for groups and matches, whose pairs are mined."""

    train: Pairs
    validation: Pairs
    further: Pairs | None = None  # for a teacher to label, which then join `train`
    searches: tuple[Matches, Matches] | None = None  # what `train` and `validation` are mined from
    miner: Miner | None = None  # draws other training pairs for each epoch
    exam: Exam | None = None  # the search that the validation pairs are the candidates of

    def possible_texts(self) -> list[Iterable[tuple[str, str]]]:
        """Pairs with each text that validation may read, on its side; then those that cover the rest."""
        if not self.searches:
            return [self.validation, self.train]
        train, validation = self.searches
        query, text = validation.queries[0], validation.texts[0]
        rest = chain(zip(train.queries, repeat(text)), zip(repeat(query), validation.texts), self.train)
        return [zip(validation.queries, repeat(text)), rest]

    def measure(self, logits: np.ndarray) -> dict[str, float]:
        return self.exam.measure(logits) if self.exam else measure(self.validation, logits)


def training_split[Split: Pairs | Texts](splits: Mapping[str, Split]) -> Split:
    if len(splits) > 1 and "train" not in splits:
        raise InputError(f"Expected a split named train, but found {listed(splits)}; choose with `split=`.")
    split = splits.get("train", next(iter(splits.values())))
    logger.info("Training on %s.", split.origin)
    return split


def learnable(pairs: Pairs, needs_labels: bool = True) -> Pairs:
    """The rows without an empty text, which must have something to learn."""
    pairs = pairs.without_empty_texts()
    if pairs.task is None or pairs.labels is None:
        if needs_labels:
            raise InputError(
                "The training data has no labels; add `task='matches'` if each row is a match, or "
                "`task='groups'` if one column is an intent. Else name the labels' column with `columns=`, "
                "or give a `teacher=`."
            )
    elif len(distinct := np.unique(pairs.labels).tolist()) < 2:
        found = distinct if pairs.task.kind == "scores" else [pairs.task.names[label] for label in distinct]
        raise InputError(
            f"Training needs two classes or more, but the labels have only one class: {listed(found)}; "
            "add others."
        )
    return pairs


def answerable(pairs: Pairs) -> Pairs:
    """Ranking data without the questions that have no correct answer, and so no order to learn."""
    if pairs.groups is None or pairs.groups_guessed or (pairs.task and pairs.task.kind == "scores"):
        return pairs
    kept = np.isin(pairs.groups, pairs.groups[pairs.labels == 1])
    if not kept.all():
        logger.info("Leaving out %s rows of questions with no correct answer.", f"{(~kept).sum():,}")
    return pairs.select(kept)


def with_validation(train: Pairs, validation: Pairs | None, seed: int) -> Splits:
    """Hold rows out of `train` if there is no `validation` that can choose a model."""
    if validation and (validation := validation.without_empty_texts()):
        if train.labels is None if validation.labels is None else np.ptp(validation.labels) > 0:
            logger.info("Validating on %s.", validation.origin)
            return Splits(train, validation)
        logger.warning(
            "The validation split lacks labels, or has only one class, so it cannot choose a model."
        )
    held = held_out(train, seed)
    if not held.any():
        raise InputError(
            f"Found {len(train)} rows, too few to hold some out for validation; add more, or more questions."
        )
    logger.info("Holding out %s of %s rows for validation.", f"{held.sum():,}", f"{len(train):,}")
    return Splits(train.select(~held), train.select(held))


def held_out(pairs: Pairs, seed: int) -> np.ndarray:
    """A question's candidates stay together, as do repeats of a pair. Each class gives its share."""
    distinct, units = number(map(frozenset, pairs) if pairs.groups is None else pairs.groups.tolist())
    classes = np.zeros(len(distinct), dtype=int)
    if pairs.labels is not None and pairs.task and pairs.task.kind != "scores":
        np.maximum.at(classes, units, pairs.labels)

    random, share = np.random.default_rng(seed), min(HELD_OUT_SHARE, MOST_HELD_OUT / max(len(pairs), 1))
    held = np.zeros(len(distinct), dtype=bool)
    for each in np.unique(classes):
        members = random.permutation(np.flatnonzero(classes == each))
        held[members[: min(int(np.ceil(share * len(members))), len(members) - 1)]] = True
    return held[units]
