"""Distinct texts, made ready for one model, so that they can be retrieved and scored many times."""

from collections.abc import Iterator
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from ..runtime.matcher import Matcher
from ..runtime.scoring import work
from ..runtime.sentences import FIRST, SECOND, Sentences, Tally, number, read_sentences
from .blocks import Encodable, logits_in_blocks, progress_bar
from .encoded_texts import EncodedTexts
from .spelling import Postings, Similar, count_features

WORD_BLOCK = 1_000_000  # ids that a word model holds encoded, which is about half a gigabyte
SIMILARITIES = 20_000_000  # cosines computed at once
STEP_CHARACTERS = 250_000  # of the pairs that a model on an encoder matches at once; about 200 MB
STEP = 512  # texts that a transformer reads between two looks at the progress


class Shelf(Protocol):
    """The collection is one, and so are the queries. `queries` may be the collection itself."""

    def add(self, texts: list[str], vectors: np.ndarray | None = None) -> None:
        """All or none. `vectors` are those of the same texts on an earlier shelf."""

    def similar(self, queries: Self) -> Iterator[Similar]:
        """For each query, a cheap first look."""

    def scores(self, queries: Self, p: np.ndarray, q: np.ndarray) -> np.ndarray:
        """The model's score for each query numbered `p` with the text numbered `q`."""


class WordShelf:
    """For a word model. It keeps ids, since encoding them is quick and the result large."""

    def __init__(self, matcher: Matcher, column: int) -> None:
        self.matcher, self.column = matcher, column
        self.sentences: Any = None
        self.counts: Any = None
        self.postings: Postings | None = None
        self.encodable: Encodable | None = None

    def add(self, texts: list[str], vectors: np.ndarray | None = None) -> None:
        scorer = self.matcher.scorer
        with self.matcher.tallying() as tally:
            steps = (texts[start : start + 100 * STEP] for start in range(0, len(texts), 100 * STEP))
            parts = [read_sentences(scorer.tokenizer, step, tally, kept=scorer.kept)[0] for step in steps]
        counts = count_features(texts)
        if self.counts is not None:
            parts, counts = [self.sentences, *parts], sparse.vstack([self.counts, counts], format="csr")
        self.sentences, self.counts = Sentences.join(parts), counts
        self.postings = self.encodable = None

    def similar(self, queries: WordShelf) -> Iterator[Similar]:
        self.postings = self.postings or Postings(self.counts)
        return self.postings.similar(queries.counts)

    def scores(self, queries: WordShelf, p: np.ndarray, q: np.ndarray) -> np.ndarray:
        sentences, engine = self.sentences, self.matcher.scorer.engine
        if queries is not self:  # one call then encodes a query and its candidates
            needed, places = np.unique(q, return_inverse=True)
            sentences = Sentences.join([queries.sentences, sentences.subset(needed)])
            q = places + len(queries.sentences.lengths)
        texts = Encodable(lambda rows: engine.encode(sentences.subset(rows)), sentences.lengths / WORD_BLOCK)
        if queries is self:  # grouping comes back for more pairs
            texts = self.encodable = self.encodable or texts
        logits = logits_in_blocks(engine, texts, p, q)
        return self.matcher.task.activate(logits)[:, self.column]


class VectorShelf:
    """Retrieves by the exact cosines of sentence vectors."""

    def __init__(self) -> None:
        self.vectors: Any = None

    def embed(self, texts: list[str]) -> np.ndarray:
        raise NotImplementedError

    def add(self, texts: list[str], vectors: np.ndarray | None = None) -> None:
        if vectors is None:
            order, steps = np.argsort([len(text) for text in texts], kind="stable"), []  # for less padding
            with progress_bar("Encoding", len(texts), " texts") as progress:
                for rows in np.split(order, range(STEP, len(order), STEP)):
                    steps.append(self.embed([texts[row] for row in rows]))
                    progress.update(len(rows))
            vectors = np.concatenate(steps, dtype=np.float32)[order.argsort()]
        self.vectors = vectors if self.vectors is None else np.concatenate([self.vectors, vectors])

    def similar(self, queries: VectorShelf) -> Iterator[Similar]:
        rows, step = np.arange(len(self.vectors)), SIMILARITIES // len(self.vectors) + 1
        for start in range(0, len(queries.vectors), step):
            for cosines in queries.vectors[start : start + step] @ self.vectors.T:
                yield rows, cosines


class EncoderShelf(VectorShelf):
    """For a model on an encoder. It keeps the encoder's states, since they are most of the work."""

    def __init__(self, matcher: Matcher, column: int, is_query: bool) -> None:
        super().__init__()
        self.matcher, self.column = matcher, column
        self.texts: list[str] = []
        self.tally: Tally | None = None
        scorer = matcher.scorer
        self.as_first = EncodedTexts(scorer, FIRST)
        self.as_second = EncodedTexts(scorer, SECOND) if scorer.sides_differ else self.as_first
        self.own = self.as_first if is_query else self.as_second

    def add(self, texts: list[str], vectors: np.ndarray | None = None) -> None:
        with self.matcher.tallying() as self.tally:
            super().add(texts, vectors)
        self.texts = self.texts + texts

    def embed(self, texts: list[str]) -> np.ndarray:
        return self.own.get(texts, self.tally).sentence_vectors(self.matcher.config.pooling)

    def scores(self, queries: EncoderShelf, p: np.ndarray, q: np.ndarray) -> np.ndarray:
        pairs = [(queries.texts[a], self.texts[b]) for a, b in zip(p.tolist(), q.tolist(), strict=True)]
        return self.matcher.task.activate(self.logits(queries.as_first, pairs))[:, self.column]

    def logits(self, as_first: EncodedTexts, pairs: list[tuple[str, str]]) -> np.ndarray:
        engine: Any = self.matcher.scorer.engine
        steps = np.cumsum([work(text) + work(text_pair) for text, text_pair in pairs]) // STEP_CHARACTERS
        logits = []
        with progress_bar("Matching", len(pairs), " pairs") as progress:
            for step in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(steps)) + 1):
                (asked, own), (found, other) = (number(pairs[at][side] for at in step) for side in (0, 1))
                first, second = map(engine.from_arrays, (as_first.get(asked), self.as_second.get(found)))
                logits.append(engine.logits(first, own, second, other))
                progress.update(len(own))
        return np.concatenate(logits)


class CosineShelf(VectorShelf):
    """For a sentence-embedding model, whose cosine is also the score."""

    def __init__(self, model: Any, is_query: bool) -> None:
        super().__init__()
        self.encode = model.encode_query if is_query else model.encode_document  # each has its prompt

    def embed(self, texts: list[str]) -> np.ndarray:
        return self.encode(texts, normalize_embeddings=True, show_progress_bar=False)

    def scores(self, queries: VectorShelf, p: np.ndarray, q: np.ndarray) -> np.ndarray:
        steps = (slice(start, start + 20 * STEP) for start in range(0, len(p), 20 * STEP))
        return np.concatenate([np.vecdot(queries.vectors[p[at]], self.vectors[q[at]]) for at in steps])
