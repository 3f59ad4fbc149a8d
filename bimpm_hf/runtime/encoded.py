"""Encoded sentences as arrays. Those of a model on an encoder can be picked from, joined and stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .sentences import ranges

COLUMNS = ("ids", "states", "norms", "context")  # of a model on an encoder; each has a row for each piece


@dataclass
class EncodedArrays:
    columns: dict[str, np.ndarray]  # all sentences end to end
    lengths: np.ndarray  # in pieces

    @classmethod
    def join(cls, parts: Sequence[EncodedArrays]) -> EncodedArrays:
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in COLUMNS}
        return cls(columns, np.concatenate([part.lengths for part in parts]))

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    def select(self, which: np.ndarray) -> EncodedArrays:
        rows = ranges(self.starts[which], self.lengths[which])
        return EncodedArrays({name: self.columns[name][rows] for name in COLUMNS}, self.lengths[which])

    def sentence_vectors(self, pooling: str) -> np.ndarray:
        """(sentences, width): the encoder's own vectors, of length 1."""
        last = np.hsplit(self.columns["states"], 2)[1]
        pooled = last[self.starts] if pooling == "first" else np.add.reduceat(last, self.starts)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
