"""From strings to logits, a chunk at a time, so that memory does not grow with the input."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from tokenizers import Tokenizer

from ..models.configuration_pair import PairConfig
from ..models.vocabulary import WORD_START
from .engines import TorchEngine
from .sentences import Sentences, number

logger = logging.getLogger(__name__)

Row = TypeVar("Row", bound=Sequence[Any])

CHUNK_CHARACTERS = 1_000_000  # the more, the more often a word is met again


def work(text: str) -> int:
    """In characters of English. In other scripts a character can be a word, and no text is free."""
    return len(text) * (1 if text.isascii() else 3) + 8


def chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Runs of rows that start with two texts, of about equal work."""
    chunk: list[Row] = []
    size = 0
    for row in rows:
        chunk.append(row)
        size += work(row[0]) + work(row[1])
        if size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


class Scorer:
    """Its `tally` counts the sentences that were `truncated`, and the `words` read and `unknown`."""

    def __init__(self, engine: Any, tokenizer: Tokenizer, config: PairConfig) -> None:
        self.engine, self.tokenizer, self.config = engine, tokenizer, config
        self.tally = Counter[str]()
        self.warned = False

    @classmethod
    def of(cls, model: Any, tokenizer: Any) -> "Scorer":
        """Score with a model in memory, as it is at each call. Puts it in evaluation mode."""
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.no_truncation()
        return cls(TorchEngine(model.eval()), tokenizer.backend_tokenizer, model.config)

    def read(self, texts: Iterable[str]) -> tuple[Sentences, np.ndarray]:
        """The distinct texts as ids, and each text's place among them."""
        distinct, places = number(texts)
        sentences = Sentences.encode(self.tokenizer, distinct)
        self.tally.update(
            truncated=int((sentences.word_counts[places] > self.config.max_sentence_length).sum()),
            words=int(sentences.word_counts.sum()),
            unknown=int(np.count_nonzero(sentences.ids == WORD_START)),
        )
        return sentences, places

    def report(self, coverage: bool = True) -> None:
        """Say what the user should know about the text read since the last report."""
        tally, self.tally = self.tally, Counter()
        if tally["truncated"]:
            limit = self.config.max_sentence_length
            logger.warning("Cut %s sentences to their first %d words.", f"{tally['truncated']:,}", limit)
        if coverage and tally["unknown"] > max(tally["words"] / 2, 2) and not self.warned:
            self.warned = True
            logger.warning(
                "The model's vocabulary does not cover this text (%.0f%% of its words are unknown), so its "
                "scores say little; train a model from scratch on text like it.",
                100 * tally["unknown"] / tally["words"],
            )

    def logits(self, pairs: Iterable[Sequence[Any]]) -> np.ndarray:
        """(pairs, outputs)"""
        results = [np.empty((0, len(self.config.output_names)), dtype=np.float32)]
        for chunk in chunks(pairs):
            sentences, places = self.read(text for pair in chunk for text in pair[:2])
            encoded = self.engine.encode(sentences)
            results.append(self.engine.logits(encoded, places[::2], encoded, places[1::2]))
        return np.concatenate(results)


def activate(logits: np.ndarray, config: PairConfig) -> np.ndarray:
    """Scores as `pipeline` gives them: (pairs, labels) probabilities, or (pairs,) from one output."""
    if config.problem_type == "regression":
        scores = logits
    elif config.problem_type == "multi_label_classification" or logits.shape[1] == 1:
        scores = np.exp(-np.logaddexp(0, -logits))
    else:
        scores = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    return scores[:, 0] if scores.shape[1] == 1 else scores
