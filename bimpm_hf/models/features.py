"""Word features: how each word compares with the other sentence's words, before any context."""

import torch
from torch import Tensor

from .configuration_pair import PairConfig
from .cosines import plain_cosines
from .ragged import Spans, take
from .words import Entries, Words

SAME_WORD = 0.9999  # the cosine above which two word vectors are one word's
EMPHASIS = (
    4  # with spelling vectors, makes the features count beside the many other inputs of the aggregation
)


def count_features(config: PairConfig) -> int:
    return 14 if config.spelling_size else 3


def word_features(first: Words, p_spans: Spans, second: Words, q_spans: Spans) -> list[Tensor]:
    """For both sides, (batch, words, features)."""
    p, q = padded_entries(first, p_spans), padded_entries(second, q_spans)
    # Products in reduced precision, such as TF32, can leave a word's cosine with itself under SAME_WORD.
    same = p["key"][:, :, None] == q["key"][:, None]
    cosines = plain_cosines(p["vector"], q["vector"]).masked_fill(same, 1)
    of_p, of_q = meaning_features(cosines, q_spans), meaning_features(cosines.mT, p_spans)
    if "spelling" not in p:
        return [of_p, of_q]
    cosines = (p["spelling"] @ q["spelling"].mT).masked_fill(same, 1)
    return [with_spelling(of_p, cosines, p, q), with_spelling(of_q, cosines.mT, q, p)]


def padded_entries(words: Words, spans: Spans) -> Entries:
    rows = take(words.rows, spans.positions)
    return {name: take(column, rows) for name, column in words.entries.items()}


def meaning_features(cosines: Tensor, other: Spans) -> Tensor:
    """Each word's exact match, highest cosine and mean cosine."""
    highest = cosines.amax(2)
    return torch.stack([(highest > SAME_WORD).to(cosines.dtype), highest, other.mean(cosines.mT)], dim=2)


def with_spelling(meaning: Tensor, cosines: Tensor, own: Entries, other: Entries) -> Tensor:
    """Add how well each word's spelling is matched, and its traits, alone and times each kind of match."""
    exact, best, traits = meaning[..., :1], cosines.amax(2, keepdim=True), own["traits"]
    is_unknown = other["traits"][:, None, :, 2]
    misspelt_there = (cosines * is_unknown).amax(2, keepdim=True) * (1 - exact)
    return EMPHASIS * torch.cat([meaning, best, misspelt_there, traits, traits * exact, traits * best], dim=2)
