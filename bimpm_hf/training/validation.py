"""The rows to train on, and the rows to choose the best epoch with."""

import logging
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from ..errors import InputError
from ..pairs.datasets import task_of
from ..runtime.sentences import number

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 10_000


def column(pairs: Dataset, name: str) -> list[Any]:
    return pairs.select_columns(name)[:][name]


def pairs_of(pairs: Dataset) -> list[tuple[str, str]]:
    return list(zip(column(pairs, "text"), column(pairs, "text_pair"), strict=True))


def training_split(data: DatasetDict, labelled: bool = True) -> Dataset:
    """The split to train on, which must have something to learn."""
    if "train" not in data:
        raise InputError(f"Expected a split named train, but found {', '.join(data)}; name its file instead.")
    pairs = data["train"]
    if "label" not in pairs.features:
        if labelled:
            raise InputError(
                "The training data has no labels; name their column with --columns, or give a --teacher."
            )
    elif len(distinct := set(column(pairs, "label"))) < 2:
        names = getattr(pairs.features["label"], "names", None)
        found = ", ".join(str(names[label] if names else label) for label in distinct) or "none"
        raise InputError(
            f"Training needs two classes or more, but the labels have only one class: {found}; add others."
        )
    return pairs


def answerable(pairs: Dataset) -> Dataset:
    """Ranking data without the questions that have no correct answer, and so no order to learn."""
    if task_of(pairs) != "ranking":
        return pairs
    groups = np.array(column(pairs, "group"))
    kept = np.flatnonzero(np.isin(groups, groups[np.array(column(pairs, "label")) == 1]))
    if len(kept) < len(pairs):
        logger.info("Leaving out %s rows of questions with no correct answer.", f"{len(pairs) - len(kept):,}")
    return pairs.select(kept)


def with_validation(train: Dataset, validation: Dataset | None, seed: int) -> tuple[Dataset, Dataset]:
    """Hold rows out of `train` if there is no labelled `validation`.

    A question's candidates stay together, as do repeats of a pair. Each class gives its share.
    """
    if validation is not None and len(validation):
        if "label" not in validation.features and "label" not in train.features:
            return train, validation
        if "label" in validation.features and len(set(column(validation, "label"))) > 1:
            return train, validation
        logger.warning(
            "The validation split lacks labels, or has only one class, so it cannot choose a model."
        )
    keys = (
        column(train, "group") if "group" in train.features else [frozenset(pair) for pair in pairs_of(train)]
    )
    distinct, units = number(keys)
    kinds = np.zeros(len(distinct), dtype=int)
    if hasattr(train.features.get("label"), "names"):
        np.maximum.at(kinds, units, column(train, "label"))

    random, share = np.random.default_rng(seed), min(HELD_OUT_SHARE, MOST_HELD_OUT / len(train))
    held = np.zeros(len(distinct), dtype=bool)
    for kind in np.unique(kinds):
        members = random.permutation(np.flatnonzero(kinds == kind))
        held[members[: min(int(np.ceil(share * len(members))), len(members) - 1)]] = True
    if not held.any():
        raise InputError(
            f"Found {len(train)} rows, too few to hold some out for validation; add more, or more questions."
        )
    logger.info("Holding out %s of %s rows for validation.", f"{held[units].sum():,}", f"{len(train):,}")
    return train.select(np.flatnonzero(~held[units])), train.select(np.flatnonzero(held[units]))
