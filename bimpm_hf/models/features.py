"""Word features: how each word compares with the other sentence's words, before any context."""

import torch
from torch import Tensor

from .cosines import plain_cosines
from .ragged import Spans, take
from .words import Entries, Words

NUM_WORD_FEATURES = 3
SAME_WORD = 0.9999  # the cosine above which two word vectors are one word's


def word_features(first: Words, p_spans: Spans, second: Words, q_spans: Spans) -> list[Tensor]:
    """For both sides, (batch, words, features)."""
    p, q = padded_entries(first, p_spans), padded_entries(second, q_spans)
    # Products in reduced precision, such as TF32, can leave a word's cosine with itself under SAME_WORD.
    cosines = plain_cosines(p.vectors, q.vectors).masked_fill(p.keys[:, :, None] == q.keys[:, None], 1)
    return [meaning_features(cosines, q_spans), meaning_features(cosines.mT, p_spans)]


def padded_entries(words: Words, spans: Spans) -> Entries:
    rows = take(words.rows, spans.positions)
    return Entries(*(take(column, rows) for column in words.entries))


def meaning_features(cosines: Tensor, other: Spans) -> Tensor:
    """Each word's exact match, highest cosine and mean cosine."""
    highest = cosines.amax(2)
    return torch.stack([(highest > SAME_WORD).to(cosines.dtype), highest, other.mean(cosines.mT)], dim=2)
