"""Tokenising each distinct word once."""

from array import array
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from ..models.vocabulary import SEP

MAX_PIECES, MAX_LENGTH = 100_000, 32  # what is kept then takes about 20 MB
END = array("q", [SEP]).tobytes()


class KeptIds(dict[str, bytes]):
    """A word model's ids for the pieces of text between spaces. No word reaches across a space."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.splits = not any(" " in added.content for added in tokenizer.get_added_tokens_decoder().values())

    def __missing__(self, piece: str) -> bytes:
        ids = array("q", self.tokenizer.encode(piece, add_special_tokens=False).ids).tobytes()
        if len(self) >= MAX_PIECES:
            self.clear()  # the common ones are soon back
        if len(piece) <= MAX_LENGTH:
            self[piece] = ids
        return ids

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The texts' ids end to end, each ended by `SEP`, and how many each has."""
        ids_of = self.__getitem__
        each = [b"".join(map(ids_of, text.split(" ") if self.splits else [text])) + END for text in texts]
        lengths = np.array([len(ids) // len(END) for ids in each], np.int64)
        return np.frombuffer(bytearray().join(each), np.int64), lengths
