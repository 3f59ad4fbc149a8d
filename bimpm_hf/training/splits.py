"""The rows to train on, and the rows to choose the best epoch with."""

import logging
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, listed
from ..pairs.pairs import Pairs
from ..runtime.sentences import number

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 10_000


@dataclass(frozen=True)
class Splits:
    train: Pairs
    validation: Pairs


def training_split(splits: dict[str, Pairs], needs_labels: bool = True) -> Pairs:
    """The split to train on, which must have something to learn."""
    if len(splits) > 1 and "train" not in splits:
        raise InputError(f"Expected a split named train, but found {listed(splits)}; choose with `split=`.")
    pairs = splits.get("train", next(iter(splits.values())))
    logger.info("Training on %s.", pairs.origin)
    pairs = pairs.without_empty_texts()
    if pairs.task is None or pairs.labels is None:
        if needs_labels:
            raise InputError(
                "The training data has no labels; name their column with `columns=`, or give a `teacher=`."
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
    if pairs.groups is None or pairs.groups_guessed:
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
