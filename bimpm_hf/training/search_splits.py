"""Groups or matches, divided into the queries to train on and those to validate with."""

import logging
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..pairs.matches import Matches, by_first

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.2  # the threshold is fitted on these too, so a tenth would often be too few
MOST_HELD_OUT = 1000


def with_validation_queries(train: Matches, validation: Matches | None, seed: int) -> tuple[Matches, Matches]:
    """Training loses the validation queries, and the texts that only those match."""
    require_something_to_learn(train)
    if validation is not None:
        validation = unseen_queries(validation, train)
    if validation is None:
        # These search the whole collection, as the user's index will hold them too.
        validation = train.asking(held_out_queries(train, seed))
        counts = f"{len(validation.queries):,}", f"{len(train.queries):,}"
        logger.info("Holding out %s of %s queries for validation.", *counts)
        train = train.asking(query for query in train.queries if query not in validation.answers)
    if train.groups is None:
        train = without_reversed(train, validation)
        train = train.without((answers_of(validation) | set(validation.queries)) - answers_of(train))
    else:
        train = train.without(set(validation.queries))
    if not (train.answerable and validation.answerable and len(train.members) > 1):
        raise InputError("Found too few matches to hold some out for validation; add more.")
    return train, validation


def without_reversed(train: Matches, validation: Matches) -> Matches:
    """Where matches are listed both ways, a validation query is no answer in training."""
    seen = {
        query
        for query, answers in validation.answers.items()
        if any(query in train.answers.get(answer, ()) for answer in answers)
    }
    left = {query: [each for each in answers if each not in seen] for query, answers in train.answers.items()}
    return replace(train, answers={query: answers for query, answers in left.items() if answers})


def answers_of(matches: Matches) -> set[str]:
    return {answer for answers in matches.answers.values() for answer in answers}


def require_something_to_learn(matches: Matches) -> None:
    if len(matches.members) < 2:
        found = "groups" if matches.groups is not None else "different texts to match"
        raise InputError(f"Training needs two or more {found}, but found {len(matches.members)}; add others.")
    if not matches.answerable:
        raise InputError(
            "Expected groups of two or more texts, but each has only one; add others, or check `group=`."
            if matches.groups is not None
            else "Expected matches, but no label says yes; check `positive=`."
        )


def unseen_queries(validation: Matches, train: Matches) -> Matches | None:
    """The validation split without the queries that training has too, if that leaves any with a match."""
    unseen = validation.asking(query for query in validation.queries if query not in train.answers)
    unseen = unseen.adding(train.collection) if train.groups is None else unseen.against(train)
    if not unseen.answerable:
        logger.warning("The validation split has no new query with a match, so it cannot choose a model.")
        return None
    counts = f"{len(unseen.queries):,}", f"{len(validation.queries):,}"
    logger.info(
        "Validating on %s, with the %s of %s queries that training lacks.", validation.origin, *counts
    )
    return unseen


def held_out_queries(matches: Matches, seed: int) -> list[str]:
    """Each group gives its share, and keeps a text for its queries to find."""
    random = np.random.default_rng(seed)
    shuffled = [matches.queries[place] for place in random.permutation(len(matches.queries))]
    # Without groups, all queries are of one kind. So are those with no match.
    kinds = by_first(
        ("" if matches.groups is None else min(matches.answers[query], default=""), query)
        for query in shuffled
    )
    turns = {
        query: (place + random.random()) / len(queries)
        for queries in kinds.values()
        for place, query in enumerate(queries[1:])
    }
    count = min(int(np.ceil(HELD_OUT_SHARE * len(turns))), MOST_HELD_OUT)
    return sorted(turns, key=turns.__getitem__)[:count]
