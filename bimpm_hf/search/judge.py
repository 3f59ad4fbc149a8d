"""The model of an index: one of ours, or a sentence-embedding model."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..runtime.checkpoints import (
    find_folder,
    has_encoder,
    is_ours,
    model_digest,
    model_files,
    require_unchanged,
)
from ..runtime.matcher import Matcher
from ..runtime.other_models import kind_of, open_other_model
from .pooling import COSINE_WEIGHT, SPELLING_WEIGHT, TRAINED_POOLING, Pooling
from .shelves import CosineShelf, EncoderShelf, Shelf, WordShelf


@dataclass
class Embedder:
    """A sentence-embedding model that, like a `Matcher`, travels as its place and digest."""

    folder: Path
    name: str
    device: str | None
    digest: str

    @cached_property
    def model(self) -> Any:
        require_unchanged(self.folder, self.digest)
        return open_other_model(self.folder, self.name, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder, self.name, self.device, self.digest)


class Judge:
    """
    Attributes:
        fields: The lists of fields that a model of records knows, the collection's side first.
        bounded: Whether the scores are probabilities or cosines, so that 1 is a perfect match.
    """

    def __init__(self, model: Any, device: str | None, revision: str | None) -> None:
        self.model = model if isinstance(model, Matcher) else open_model(model, device, revision)
        self.fields = list(getattr(self.model, "fields", None) or ())[::-1]
        self.bounded = isinstance(self.model, Embedder) or self.model.task.kind != "scores"
        self.on_encoder = isinstance(self.model, Matcher) and has_encoder(self.model.config)
        scale = "cosine" if isinstance(self.model, Embedder) else "probability" if self.bounded else "other"
        weight = 0 if scale != "probability" else COSINE_WEIGHT if self.on_encoder else SPELLING_WEIGHT
        is_fitted = getattr(getattr(self.model, "config", None), "group_threshold", None) is not None
        self.pooling = TRAINED_POOLING if is_fitted else Pooling(scale, weight)

    def choose(self, label: str | None) -> None:
        """The class whose probability is the score."""
        self.label = label
        if isinstance(self.model, Matcher):
            self.column = self.model.task.column(label)
        elif label is not None:
            raise InputError(f"{self.model.name} gives a cosine and has no classes; leave out `label=`.")

    def shelf(self, is_query: bool = False) -> Shelf:
        shelf: Any
        if isinstance(self.model, Embedder):
            shelf = CosineShelf(self.model.model, is_query)
        elif self.on_encoder:
            shelf = EncoderShelf(self.model, self.column, is_query)
        else:
            shelf = WordShelf(self.model, self.column)
        return shelf

    def shelves(self, queries: list[str], texts: list[str]) -> tuple[Shelf, Shelf]:
        """For one search by the model's only or positive output."""
        self.choose(None)
        asked, searched = self.shelf(is_query=True), self.shelf()
        asked.add(queries)
        searched.add(texts)
        return asked, searched

    def stored_threshold(self, pooled: bool) -> float | None:
        """What training fitted for a search's first hit, whose score is `pooled` in an index with groups."""
        if isinstance(self.model, Embedder) or self.column != len(self.model.labels) - 1:
            return None
        names = ["group_threshold"] * pooled + ["search_threshold"]
        values = (getattr(self.model.config, name, None) for name in names)
        return next((value for value in values if value is not None), None)

    def threshold(self, given: float | None, for_cosines: float) -> float | None:
        """None if there is no default, as the scores have no known scale."""
        if given is not None:
            if math.isnan(given) or (self.bounded and given > 1):
                raise InputError(f"`threshold=` must be a score that the model can give, but is {given}.")
            return given
        if isinstance(self.model, Embedder):
            return for_cosines
        return 0.5 if self.bounded else None


def open_model(source: str | Path, device: str | None, revision: str | None) -> Matcher | Embedder:
    folder = find_folder(source, revision).resolve()
    if not model_files(folder) or is_ours(folder):
        return Matcher(source, device, revision)
    if kind_of(folder, source) != "SentenceTransformer":
        raise InputError(
            f"Expected a bimpm-hf or sentence-embedding model, but {source} is neither; "
            "to learn from a cross-encoder, train with it as the `teacher=`."
        )
    return Embedder(folder, str(source), device, model_digest(folder))
