"""The pairs that are made for a teacher. On the labelled ones alone, it has little to add to their labels."""

import logging
from dataclasses import replace
from itertools import chain

import numpy as np

from ..errors import InputError
from ..pairs.pairs import Pairs
from ..pairs.texts import Texts, distinct
from ..runtime.sentences import number
from ..search.neighbours import neighbour_pairs
from .splits import HELD_OUT_SHARE, Splits

logger = logging.getLogger(__name__)

PAIRS_A_TEXT, MOST_PAIRS = 4, 250_000
CHEAP_FACTOR = 3  # so many times as many further pairs, from a teacher that encodes each text only once
MOST_HELD_OUT = 1000  # texts


def plain_splits(found: Texts, more: list[str], count: int | None, seed: int) -> Splits:
    """Pairs among plain texts. The first text of a validation pair is in no training pair."""
    texts = distinct(found.texts + more)
    if len(texts) < 4 or count == 0:
        raise InputError(
            f"Found {len(texts)} different texts; pairing needs four, and `teacher_pairs=` above 0."
        )
    order = np.random.default_rng(seed).permutation(len(texts))
    held_count = min(int(np.ceil(HELD_OUT_SHARE * len(texts))), MOST_HELD_OUT)
    held, kept = ([texts[place] for place in part] for part in np.split(order, [held_count]))
    logger.info("Holding out %s of %s texts for validation.", f"{len(held):,}", f"{len(texts):,}")
    train = neighbour_pairs(kept, kept, count or usual_count(kept), set(), seed)
    validation = neighbour_pairs(held, kept, usual_count(held), set(), seed)
    return Splits(unlabelled(train, found), unlabelled(validation, found))


def further_pairs(splits: Splits, more: list[str], count: int | None, seed: int, cheap: bool) -> Pairs:
    """Among the training pairs' texts, each on its own side, and `more`. Validation's texts stay unseen."""
    train = splits.train
    unseen = set(splits.searches[1].queries if splits.searches else distinct(chain(*splits.validation)))
    more = [text for text in distinct(more) if text not in unseen]
    # Where the first texts are questions, further texts are candidates for them.
    are_questions = train.groups is not None and train.task is not None and train.task.kind != "classes"
    firsts = distinct(train.texts if are_questions else train.texts + more)
    seconds = distinct(train.text_pairs + more)
    if count is None:  # whoever gives pairs without labels has made their own
        count = usual_count(distinct(firsts + seconds)) if train.task or more else 0
        count *= CHEAP_FACTOR if cheap else 1
    known = {frozenset(map(str.strip, pair)) for pair in chain(train, splits.validation)}
    return unlabelled(neighbour_pairs(firsts, seconds, count, known, seed), train)


def with_rows(train: Pairs, further: Pairs, labels: np.ndarray) -> Pairs:
    """Each of the `further` pairs' first texts is a new question."""
    assert train.labels is not None
    groups = train.groups
    if groups is not None:
        groups = np.concatenate([groups, groups.max() + 1 + number(further.texts)[1]])
    return replace(
        train,
        texts=train.texts + further.texts,
        text_pairs=train.text_pairs + further.text_pairs,
        labels=np.concatenate([train.labels, labels.astype(train.labels.dtype)]),
        groups=groups,
    )


def usual_count(texts: list[str]) -> int:
    return min(PAIRS_A_TEXT * len(texts), MOST_PAIRS)


def unlabelled(rows: list[tuple[str, str]], source: Pairs | Texts) -> Pairs:
    texts, text_pairs = ([row[side] for row in rows] for side in (0, 1))
    return Pairs(texts, text_pairs, fields=source.fields, origin=source.origin)
