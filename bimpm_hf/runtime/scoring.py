"""From strings to logits, a chunk at a time, so that memory does not grow with the input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from tokenizers import Tokenizer

from .kept_ids import KeptIds
from .sentences import FIRST, Sentences, Tally, is_an_encoders, read_pairs, read_sentences, sides_differ

CHUNK_CHARACTERS = 400_000  # more would keep other cores waiting for the first chunk, and outgrow the heap
ENCODER_CHUNKS = 2.5  # a model on an encoder takes so many at once, to meet more texts again
REPEAT_SAVING = 32  # for a model on an encoder, a text met again is so many times less work


class Engine(Protocol):
    """A way to run a model. What `encode` gives is the engine's own affair."""

    map: Callable[..., Iterator[Any]]  # runs chunks in the way that uses the machine best

    def encode(self, sentences: Sentences) -> Any:
        """Do all the work that a sentence needs only once, whatever it is paired with."""

    def logits(self, first: Any, p: np.ndarray, second: Any, q: np.ndarray) -> np.ndarray:
        """(pairs, outputs), for the encoded sentences numbered `p` in `first` and `q` in `second`."""


class Scorer:
    def __init__(self, engine: Engine, tokenizer: Tokenizer, config: Any) -> None:
        self.engine, self.tokenizer, self.config = engine, tokenizer, config
        self.sides_differ = sides_differ(tokenizer)
        self.kept = KeptIds(tokenizer)

    def encode(
        self, texts: Iterable[str], tally: Tally | None = None, sides: Sequence[int] = FIRST
    ) -> tuple[Any, np.ndarray]:
        """The distinct texts, encoded, and each text's place among them."""
        sentences, places = read_sentences(self.tokenizer, texts, tally, sides, self.kept)
        return self.engine.encode(sentences), places

    def encode_pairs(
        self, pairs: Iterable[Sequence[Any]], tally: Tally | None = None
    ) -> tuple[Any, np.ndarray]:
        """As `encode`, with places of shape (pairs, 2)."""
        sentences, places = read_pairs(self.tokenizer, pairs, tally, self.kept)
        return self.engine.encode(sentences), places

    def chunks[Row: Sequence[Any]](self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        return chunks(rows, repeats_are_cheap=is_an_encoders(self.tokenizer))

    def logits(self, pairs: Iterable[Sequence[Any]], tally: Tally | None = None) -> np.ndarray:
        """(pairs, outputs)"""
        empty = np.empty((0, len(self.config.id2label)), dtype=np.float32)
        return np.concatenate([empty, *(logits for _, logits in self.stream(pairs, tally))])

    def stream[Row: Sequence[Any]](
        self, rows: Iterable[Row], tally: Tally | None = None
    ) -> Iterator[tuple[list[Row], np.ndarray]]:
        """Each chunk with its logits. The next is read and tokenised while earlier ones are scored."""

        def score(read: tuple[list[Row], Sentences, np.ndarray]) -> tuple[list[Row], np.ndarray]:
            chunk, sentences, places = read
            encoded = self.engine.encode(sentences)
            return chunk, self.engine.logits(encoded, places[:, 0], encoded, places[:, 1])

        read = ((chunk, *read_pairs(self.tokenizer, chunk, tally, self.kept)) for chunk in self.chunks(rows))
        return self.engine.map(score, read)


def work(text: str) -> int:
    """In characters of English. In other scripts a character can be a word, and no text is free."""
    return len(text) * (1 if text.isascii() else 3) + 8


def chunks[Row: Sequence[Any]](rows: Iterable[Row], repeats_are_cheap: bool = False) -> Iterator[list[Row]]:
    """Runs of rows that start with two texts, of about equal work."""
    chunk: list[Row] = []
    seen: set[str] = set()
    size, limit = 0, CHUNK_CHARACTERS * (ENCODER_CHUNKS if repeats_are_cheap else 1)
    for row in rows:
        chunk.append(row)
        for text in row[:2]:
            size += work(text) // REPEAT_SAVING + 1 if text in seen else work(text)
        if repeats_are_cheap:
            seen.update(row[:2])
        if size >= limit:
            yield chunk
            chunk, seen, size = [], set(), 0
    if chunk:
        yield chunk
