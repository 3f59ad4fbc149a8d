"""`Matcher`: a saved model, ready to score text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..label_names import match_labels
from .checkpoints import (
    ONNX_FILE,
    find_model,
    is_export,
    load_backend_tokenizer,
    load_config,
    load_model,
    pick_device,
)
from .engines import OnnxEngine, TorchEngine
from .explanation import Explanation, explain
from .scoring import CHUNK_CHARACTERS, Row, Scorer, activate, chunks, work


class Matcher:
    """Scores pairs with the model in a folder, an exported folder, a Hub repository, or `"starter"`.

    It holds a private copy of the weights, so nothing that it keeps between calls can go stale.

    Attributes:
        labels: The names of the columns that `predict` gives.
        config: The model's config.
    """

    def __init__(self, model: str | Path, device: str | None = None) -> None:
        folder = find_model(model)
        self._arguments = (folder.resolve() if Path(model).is_dir() else model, device)
        self.config = load_config(folder)
        self.labels = self.config.output_names
        if not self.config.saved_with_head:
            raise InputError(f"{model} has no head to score with; train one with: bimpm train --from {model}")
        engine = (
            OnnxEngine(folder / ONNX_FILE)
            if is_export(folder)
            else TorchEngine(deepcopy(load_model(folder)).to(pick_device(device)))  # loading may map the file
        )
        self._scorer = Scorer(engine, load_backend_tokenizer(folder), self.config)
        self._kept: tuple[list[str], Any, np.ndarray] | None = None

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """A worker process loads the model from where this one did."""
        return type(self), self._arguments

    def predict(self, pairs: Iterable[Sequence[str] | Mapping[str, Any]]) -> np.ndarray:
        """In input order: (pairs, labels) probabilities, or (pairs,) scores from a one-output model."""
        return activate(self.logits(pairs), self.config)

    def logits(self, pairs: Iterable[Sequence[str] | Mapping[str, Any]]) -> np.ndarray:
        """The model's raw outputs: (pairs, outputs)."""
        logits = self._scorer.logits(checked_pairs(pairs))
        self._scorer.report()
        return logits

    def stream(self, rows: Iterable[Row]) -> Iterator[tuple[list[Row], np.ndarray]]:
        """Runs of `rows`, which start with their two texts, each with its scores. Memory stays flat."""
        for chunk in chunks(rows):
            yield chunk, activate(self._scorer.logits(chunk), self.config)
        self._scorer.report()

    def rank(
        self,
        query: str,
        candidates: Iterable[str],
        top_k: int | None = None,
        return_documents: bool = False,
        label: str | None = None,
    ) -> list[dict[str, Any]]:
        """`corpus_id` and `score` of the candidates, best first. `label` names the class to rank by."""
        if isinstance(candidates, str):
            raise InputError("Expected a list of candidates, but got one string; put it in a list.")
        if top_k is not None and top_k < 0:
            raise InputError(f"top_k must be 0 or more, but is {top_k}.")
        column, candidates = self.column(label), list(candidates)
        pairs = list(checked_pairs((query, candidate) for candidate in candidates))
        if not candidates or sum(map(work, candidates)) > CHUNK_CHARACTERS:
            logits = self._scorer.logits(pairs)
        else:
            logits = self._against_kept(query, candidates)
        self._scorer.report()
        scores = activate(logits, self.config).reshape(logits.shape)[:, column]
        return [
            {"corpus_id": index, "score": float(scores[index])}
            | ({"text": candidates[index]} if return_documents else {})
            for index in np.argsort(-scores, kind="stable")[:top_k].tolist()
        ]

    def explain(self, text: str, text_pair: str, label: str | None = None) -> Explanation:
        """Why the pair got its score for `label`: by default the positive of two, else the likeliest."""
        if not isinstance(self._scorer.engine, TorchEngine):
            raise InputError("An export gives only scores; explain with the model that it was made from.")
        scores = self.predict([(text, text_pair)])
        column = int(scores.argmax()) if label is None and len(self.labels) > 2 else self.column(label)
        return explain(self._scorer.engine.model, self._scorer.tokenizer, text, text_pair, column)

    def column(self, label: str | None) -> int:
        """The output that is `label`; without one, the only output or the positive class of two."""
        if label is not None:
            return match_labels([str(label)], self.labels)[0]
        if len(self.labels) > 2:
            raise InputError(f"The model has the classes {', '.join(self.labels)}; choose one with --label.")
        return len(self.labels) - 1

    def _against_kept(self, query: str, candidates: list[str]) -> np.ndarray:
        engine, kept = self._scorer.engine, self._kept
        if kept is None or kept[0] != candidates:
            sentences, places = self._scorer.read(candidates)
            kept = self._kept = candidates, engine.encode(sentences), places
        _, encoded, places = kept
        return engine.logits(
            engine.encode(self._scorer.read([query])[0]), np.zeros_like(places), encoded, places
        )


def checked_pairs(pairs: Any) -> Iterator[tuple[str, str]]:
    """Pairs of strings, from sequences or from rows with `text` and `text_pair`."""
    for index, pair in enumerate(pairs):
        if isinstance(pair, dict):
            pair = pair.get("text"), pair.get("text_pair")
        is_pair = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
        if not (is_pair and isinstance(pair[0], str) and isinstance(pair[1], str)):
            raise InputError(
                f"Expected pairs of strings, as in [('a text', 'another')], but item {index} is {pair!r:.80}."
            )
        yield pair[0], pair[1]
