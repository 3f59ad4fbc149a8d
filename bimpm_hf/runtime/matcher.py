"""`Matcher`: a saved model, ready to score text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, shown
from ..tables.records import Fields, pair_texts
from ..task import Task
from .checkpoints import (
    find_model,
    has_encoder,
    is_export,
    model_digest,
    read_config,
    read_tokenizer,
    require_unchanged,
)
from .explanation import Explanation, explain
from .graphs import stage_file
from .older_exports import TwoGraphEngine, WholeGraphEngine
from .onnx_engine import OnnxEngine
from .scoring import Engine, Scorer, work
from .sentences import SECOND, Tally

KEPT_CHARACTERS = 1_000_000  # of the candidates whose encoding `rank` keeps

Side = str | Mapping[str, Any]  # a text, or a record


class Matcher:
    """Scores pairs with the model in a folder, an exported folder, a Hub repository, or `"starter"`.

    It holds a private copy of the weights, so nothing that it keeps between calls can go stale.

    Attributes:
        labels: The names of the columns that `predict` gives.
        fields: For a model of records, the names of each side's fields. A side given as a dict is a record.
        config: The values of the model's config.
    """

    def __init__(self, model: str | Path, device: str | None = None, revision: str | None = None) -> None:
        self.folder = find_model(model, revision).resolve()
        self.config = read_config(self.folder)
        self.task = Task.of_model(self.config)
        self.labels = self.task.outputs
        self.fields: Fields | None = getattr(self.config, "record_fields", None)
        if not any(name.endswith("Classification") for name in self.config.architectures or []):
            raise InputError(
                f"{model} has no head to score with; train one, with `from_model={str(model)!r}`."
            )
        self.digest = model_digest(self.folder)
        tokenizer = read_tokenizer(self.folder)
        self.scorer = Scorer(open_engine(self.folder, device), tokenizer, self.config)
        # The Hub's client names a download's folder after its commit.
        is_local = Path(model).expanduser().is_dir()
        commit = None if is_local or model == "starter" else self.folder.name
        self._arguments = (self.folder if is_local else model, device, commit)
        self._kept: tuple[list[str], Any, np.ndarray] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process loads the model from where this one did. Caches see the digest."""
        if self.folder.is_dir():  # a process pool would hang on an error in unpickling
            require_unchanged(self.folder, self.digest)
        return type(self), self._arguments, self.digest

    def __setstate__(self, digest: str) -> None:
        require_unchanged(self.folder, digest)

    def predict(self, pairs: Iterable[Sequence[Any] | Mapping[str, Any]]) -> np.ndarray:
        """In input order: (pairs, labels) probabilities, or (pairs,) scores from a one-output model."""
        scores = self.task.activate(self.logits(pairs))
        return scores[:, 0] if len(self.labels) == 1 else scores

    def logits(self, pairs: Iterable[Sequence[Any] | Mapping[str, Any]]) -> np.ndarray:
        """The model's raw outputs: (pairs, outputs)."""
        with self.tallying() as tally:
            return self.scorer.logits(checked_pairs(pairs, self.fields), tally)

    def stream[Row: Sequence[Any]](self, rows: Iterable[Row]) -> Iterator[tuple[list[Row], np.ndarray]]:
        """Runs of `rows`, which start with their two texts, each with its (pairs, outputs) scores."""
        with self.tallying() as tally:
            for chunk, logits in self.scorer.stream(rows, tally):
                yield chunk, self.task.activate(logits)

    def rank(
        self,
        query: Side,
        candidates: Iterable[Side],
        top_k: int | None = None,
        return_documents: bool = False,
        label: str | None = None,
    ) -> list[dict[str, Any]]:
        """`corpus_id` and `score` of the candidates, best first. `label` names the class to rank by."""
        # A table or a mapping would give its names, and a set has no order for `corpus_id` to count in.
        if isinstance(candidates, str | Mapping | set | frozenset) or hasattr(candidates, "columns"):
            raise InputError(
                f"Expected a list of candidates, but got a {type(candidates).__name__}; "
                "give a list of their texts, such as one column."
            )
        if top_k is not None and top_k < 0:
            raise InputError(f"`top_k=` must be 0 or more, but is {top_k}.")
        column, candidates = self.task.column(label), list(candidates)
        pairs = list(checked_pairs(((query, candidate) for candidate in candidates), self.fields))
        texts = [text for _, text in pairs]
        with self.tallying() as tally:
            if not candidates or sum(map(work, texts)) > KEPT_CHARACTERS:
                logits = self.scorer.logits(pairs, tally)
            else:
                logits = self._against_kept(pairs[0][0], texts, tally)
        scores = self.task.activate(logits)[:, column]
        return [
            {"corpus_id": index, "score": float(scores[index])}
            | ({"text": candidates[index]} if return_documents else {})
            for index in np.argsort(-scores, kind="stable")[:top_k].tolist()
        ]

    def explain(self, text: Side, text_pair: Side, label: str | None = None) -> Explanation:
        """Why the pair got its score for `label`: by default the positive of two, else the likeliest."""
        if isinstance(self.scorer.engine, OnnxEngine | WholeGraphEngine):
            raise InputError("An export gives only scores; explain with the model that it was made from.")
        (pair,) = checked_pairs([(text, text_pair)], self.fields)
        scores = self.predict([pair])
        column = int(scores.argmax()) if label is None and len(self.labels) > 2 else self.task.column(label)
        return explain(self.scorer, *pair, column)

    @contextmanager
    def tallying(self) -> Iterator[Tally]:
        """Afterwards, warn of what the model could not read."""
        yield (tally := Tally.of(self.config))
        tally.warn_of_cuts()
        tally.warn_of_unknown_words()

    def _against_kept(self, query: str, candidates: list[str], tally: Tally) -> np.ndarray:
        kept = self._kept
        if kept is None or kept[0] != candidates:
            kept = self._kept = candidates, *self.scorer.encode(candidates, tally, SECOND)
        _, encoded, places = kept
        asked, _ = self.scorer.encode([query], tally)
        return self.scorer.engine.logits(asked, np.zeros_like(places), encoded, places)


def open_engine(folder: Path, device: str | None) -> Engine:
    if is_export(folder):
        if device is not None and str(device) != "cpu":
            raise InputError(f"An export runs on the CPU, not on {device}; leave out `device=`.")
        config = read_config(folder)
        if (folder / stage_file("matching")).is_file():
            return TwoGraphEngine(folder, config)
        has_stages = has_encoder(config) or (folder / stage_file("comparing")).is_file()
        return OnnxEngine(folder, config) if has_stages else WholeGraphEngine(folder)
    from .torch_engine import TorchEngine, load_model, pick_device

    return TorchEngine(deepcopy(load_model(folder)).to(pick_device(device)))  # loading may map the file


def checked_pairs(pairs: Any, fields: Fields | None) -> Iterator[tuple[str, str]]:
    """Pairs of strings, from pairs of texts or records, or from rows with `text` and `text_pair`."""
    for index, given in enumerate(pairs):
        pair = (given.get("text"), given.get("text_pair")) if isinstance(given, dict) else given
        is_pair = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
        if is_pair and not (isinstance(pair[0], str) and isinstance(pair[1], str)):
            pair = pair_texts(pair[0], pair[1], fields)
        if not (is_pair and isinstance(pair[0], str) and isinstance(pair[1], str)):
            raise InputError(
                f"Expected pairs of strings or of dicts, as in [('one', 'another')], "
                f"but item {index} is {shown(given)}."
            )
        yield pair[0], pair[1]
