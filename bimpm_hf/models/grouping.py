"""Which sentences, or pairs, to run together."""

from collections.abc import Iterator

import numpy as np


def group_by_length(lengths: np.ndarray, max_words: int, max_padding: int) -> Iterator[np.ndarray]:
    """Split the rows of `lengths` (rows, sentences a row) into groups of similar lengths.

    A padded group has at most `max_words` words, unless it is one row, and at most `max_padding` of padding.
    Most sizes are powers of two, because kernels are compiled for each shape.
    """
    pending = [np.arange(len(lengths))]
    while pending:
        rows = pending.pop()
        if len(rows) == 1:
            yield rows
            continue
        own = lengths[rows].T
        padded = own.max(axis=1) * len(rows)
        padding = padded - own.sum(axis=1)
        if padded.sum() <= max_words and padding.sum() <= max_padding:
            yield rows
        else:
            rows = rows[own[padding.argmax()].argsort(kind="stable")]
            half = 2 ** ((len(rows) - 1).bit_length() - 1)
            pending += [rows[:half], rows[half:]]
