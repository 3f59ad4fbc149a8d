"""`Index`: a collection and a model, ready to search, link and deduplicate."""

import logging
import os
from collections.abc import Iterator, Sized
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import FILE_SUFFIX
from . import hits
from .blocks import progress_bar
from .clustering import NEIGHBOURS, Links, cluster
from .corpus import Corpus
from .hits import Hit, Scored
from .judge import Judge
from .storage import MODEL_FOLDER, Stored, is_index, read_index, require_index, write_index

logger = logging.getLogger(__name__)

STEP_QUERIES = 10_000  # held ready at a time
SEARCH_COSINE, DUPLICATE_COSINE = 0.6, 0.8  # default thresholds; docs/collections.md has the measurements


class Index:
    """Retrieves a few candidates cheaply, then has the model score them.

    Args:
        collection: Strings, dicts, a frame, a `Dataset`, a file or a saved index. A row's `corpus_id` is its
            0-based position.
        model: A `Matcher` or what it takes, or a sentence-embedding model.
        groups: A column, or a value for each row. A search then gives one hit a group.
        columns: The column of text, or the fields of a record.
        label: The class that means a match, if the model has more than two.
        options: How a file is read, as for `load_pairs`.
    """

    def __init__(
        self,
        collection: Any,
        model: Any,
        groups: Any = None,
        columns: Any = None,
        label: str | None = None,
        *,
        device: str | None = None,
        revision: str | None = None,
        **options: Any,
    ) -> None:
        stored = read_index(Path(collection).expanduser()) if is_index(collection) else None
        if is_index(model):
            model = Path(model).expanduser() / MODEL_FOLDER
        self.judge = Judge(model, device, revision)
        if not stored:
            self.judge.choose(label)
            self._fill(Corpus.read(collection, groups, self.judge.fields, options | {"columns": columns}))
        elif columns is not None or groups not in (None, stored.corpus.group_column):
            raise InputError(f"The columns and groups of the index {collection} are settled; leave them out.")
        elif stored.model_digest == self.judge.model.digest:
            self.judge.choose(stored.label if label is None else label)
            self._fill(stored.corpus, stored.vectors)
        else:
            logger.info("%s was made with another model, so this one reads its rows anew.", collection)
            self.judge.choose(label)
            self._fill(stored.corpus)

    def _fill(self, corpus: Corpus, vectors: np.ndarray | None = None) -> None:
        if not corpus.distinct:
            raise InputError("The collection is empty; expected a text or a record on at least one row.")
        self.corpus, self.shelf = corpus, self.judge.shelf()
        self.shelf.add(corpus.distinct, vectors)
        self._links: Links | None = None

    def __len__(self) -> int:
        return len(self.corpus.texts)

    def __getstate__(self) -> tuple[Any, ...]:
        """A worker gets the rows, and loads the model as it would for a `Matcher`."""
        return self.judge, self.corpus.bare(), getattr(self.shelf, "vectors", None)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.judge = state[0]
        self._fill(*state[1:])

    @classmethod
    def load(cls, folder: str | Path, device: str | None = None) -> Index:
        require_index(folder)
        return cls(folder, folder, device=device)

    def save(self, folder: str | Path) -> None:
        """To a new or empty folder, or over an earlier state of this index."""
        model = self.judge.model
        stored = Stored(self.corpus, self.judge.label, model.digest, getattr(self.shelf, "vectors", None))
        write_index(stored, model.folder, Path(folder).expanduser())

    def add(self, more: Any, groups: Any = None, **options: Any) -> None:
        """The new rows take the next `corpus_id`s. Their groups are by default in the same column."""
        if isinstance(more, Sized) and not len(more):
            return
        groups = self.corpus.group_column if groups is None else groups
        corpus = self.corpus.joined(Corpus.read(as_rows(more), groups, [self.corpus.columns], options))
        if new_texts := corpus.distinct[len(self.corpus.distinct) :]:
            self.shelf.add(new_texts)
        self.corpus, self._links = corpus, None

    def search(
        self,
        queries: Any,
        top_k: int = 5,
        threshold: float | None = None,
        *,
        one_to_one: bool = False,
        **options: Any,
    ) -> list[list[Hit]]:
        """For each query its hits, best first: `corpus_id`, `score` and any `group`. Empty for no match.

        With `one_to_one`, a query has one hit at the most, and no row is the hit of two queries.
        """
        cut = self.search_threshold(threshold, top_k, one_to_one)
        if isinstance(queries, Sized) and not isinstance(queries, str) and not len(queries):
            return []
        asked = self.read_queries(queries, **options)
        return self.hits(asked, list(self.score_candidates(asked, top_k)), top_k, cut, one_to_one)

    def duplicates(self, threshold: float | None = None) -> list[list[int]]:
        """Groups of two or more `corpus_id`s. No row is in two."""
        groups: dict[int, list[int]] = {}
        for row, representative in enumerate(self.representatives(threshold)[0].tolist()):
            groups.setdefault(representative, []).append(row)
        return [rows for rows in groups.values() if len(rows) > 1]

    def representatives(self, threshold: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the row that stands for its group, and their score: NaN if the texts are the same."""
        threshold = self.duplicate_threshold(threshold)
        corpus, score = self.corpus, partial(self.shelf.scores, self.shelf)
        texts, scores = cluster(len(corpus.distinct), self.links(), threshold, score)
        rows, starts = corpus.by_text
        filled, first_rows = corpus.places >= 0, rows[starts[:-1]]
        return (
            np.where(filled, first_rows[texts].take(corpus.places), np.arange(len(self))),
            np.where(filled, scores[corpus.places], np.nan),
        )

    # The steps of a search, which the commands also take one by one.

    def search_threshold(self, threshold: float | None, top_k: int, one_to_one: bool = False) -> float:
        if top_k < 1:
            raise InputError(f"`top_k=` must be 1 or more, but is {top_k}.")
        if threshold is None:
            threshold = self.judge.stored_threshold(self.corpus.groups is not None and not one_to_one)
        threshold = self.judge.threshold(threshold, SEARCH_COSINE)
        return -np.inf if threshold is None else threshold

    def duplicate_threshold(self, threshold: float | None) -> float:
        if (threshold := self.judge.threshold(threshold, DUPLICATE_COSINE)) is None:
            raise InputError("The model's scores have no known scale; give the `threshold=` of a duplicate.")
        return threshold

    def read_queries(self, queries: Any, **options: Any) -> Corpus:
        return Corpus.read(as_rows(queries), None, [*self.judge.fields[::-1], self.corpus.columns], options)

    def score_candidates(self, asked: Corpus, top_k: int) -> Iterator[Scored]:
        """For each distinct query."""
        with progress_bar("Searching", len(asked.distinct), " queries") as progress:
            for start in range(0, len(asked.distinct), STEP_QUERIES):
                queries = self.judge.shelf(is_query=True)
                queries.add(asked.distinct[start : start + STEP_QUERIES])
                found = [hits.candidates(each, top_k, self.corpus) for each in self.shelf.similar(queries)]
                counts = [len(texts) for texts, _ in found]
                askers = np.repeat(np.arange(len(found)), counts)
                scores = self.shelf.scores(queries, askers, np.concatenate([texts for texts, _ in found]))
                for (texts, likeness), own in zip(
                    found, np.split(scores, np.cumsum(counts)[:-1]), strict=True
                ):
                    order = np.argsort(-own, kind="stable")
                    yield Scored(texts[order], own[order], likeness[order])
                progress.update(len(found))

    def hits(
        self, asked: Corpus, scored: list[Scored], top_k: int, threshold: float, one_to_one: bool
    ) -> list[list[Hit]]:
        if one_to_one:
            return hits.one_to_one(scored, asked, self.corpus, threshold)

        def hits_of(place: int) -> list[Hit]:
            if self.corpus.groups is None:
                return hits.row_hits(scored[place], self.corpus, top_k, threshold)
            groups = hits.group_hits(asked.distinct[place], scored[place], self.corpus, self.judge.pooling)
            return [hit for hit in groups[:top_k] if hit["score"] >= threshold]

        return [hits_of(place) if place >= 0 else [] for place in asked.places.tolist()]

    def links(self) -> Links:
        """Each text with its neighbours, scored once. They are kept, so another threshold costs little."""
        if self._links is None:
            count = len(self.corpus.distinct)
            near = np.empty((count, min(NEIGHBOURS + 1, count)), dtype=np.int64)  # with the text itself
            with progress_bar("Retrieving", count, " texts") as progress:
                for text, similar in enumerate(self.shelf.similar(self.shelf)):
                    near[text] = hits.nearest(similar, near.shape[1], count)[0]
                    progress.update()
            own = np.arange(count)[:, None]
            keys = np.minimum(own, near) * count + np.maximum(own, near)
            first, second = np.divmod(np.unique(keys[own != near]), count)
            scores = self.shelf.scores(self.shelf, first, second) if count > 1 else np.empty(0)
            self._links = Links(first, second, scores)
        return self._links


def as_rows(source: Any) -> Any:
    """A string is one row, unless it is named as a data file is and is no sentence."""
    if not isinstance(source, str):
        return source
    is_file = FILE_SUFFIX.search(source) and (" " not in source or os.path.lexists(Path(source).expanduser()))
    return source if is_file else [source]
