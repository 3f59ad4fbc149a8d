"""From data of any layout to the pairs that a run starts with."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..pairs.layouts import read_data
from ..pairs.matches import Matches
from ..pairs.pairs import Pairs
from ..pairs.texts import Texts, read_texts
from ..tables.options import ReadOptions
from .options import TrainOptions
from .search_splits import with_validation_queries
from .searching import first_splits
from .splits import Splits, answerable, learnable, training_split, with_validation
from .teacher_pairs import further_pairs, plain_splits


def prepare_splits(data: Any, reading: ReadOptions, chosen: TrainOptions, cheap_pairs: bool) -> Splits:
    read: Mapping[str, Any] = read_data(data, reading, may_be_plain=bool(chosen.teacher))
    train: Pairs | Texts = training_split(read)
    validation = read.get("validation") if len(read) > 1 else None
    more = []
    if chosen.texts is not None:
        more = read_texts(chosen.texts, ReadOptions(encoding=reading.encoding, fields=train.fields)).texts
    if isinstance(train, Texts) and train.groups is None:
        return plain_splits(train, more, chosen.teacher_pairs, chosen.seed)

    if isinstance(train, Texts) or train.are_matches or train.all_say_yes():
        known = Matches.of(validation) if validation and validation.is_labelled else None
        splits = first_splits(*with_validation_queries(Matches.of(train), known, chosen.seed), chosen.seed)
    else:
        splits = with_validation(learnable(train, needs_labels=not chosen.teacher), validation, chosen.seed)
        if not chosen.teacher:
            splits = replace(splits, train=answerable(splits.train))
    if chosen.teacher:  # it scores one set of pairs, so they are not drawn again
        further = further_pairs(splits, more, chosen.teacher_pairs, chosen.seed, cheap_pairs)
        splits = replace(splits, further=further, miner=None)
    return splits
