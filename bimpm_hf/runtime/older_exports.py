"""Engines for exports that have no stages, as earlier releases wrote them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..models.grouping import group_by_length
from .checkpoints import ONNX_FILE
from .encoded import COLUMNS, EncodedArrays
from .graphs import Graph, stage_file
from .onnx_engine import BATCH_WORDS, ENCODER_PADDING, OnnxEngine, in_batches
from .sentences import Sentences, pad_pairs
from .workers import in_parallel, thread_count


class WholeGraphEngine:
    """The graph takes whole pairs, so there is nothing to encode ahead."""

    def __init__(self, folder: Path) -> None:
        self.graph = Graph(folder / ONNX_FILE)
        self.map: Callable[..., Iterator[Any]] = in_parallel

    def encode(self, sentences: Sentences) -> Sentences:
        return sentences

    def logits(self, first: Sentences, p: np.ndarray, second: Sentences, q: np.ndarray) -> np.ndarray:
        # A very long word counts as several, since its bytes widen the whole batch.
        sizes = [np.maximum(s.word_counts[i], s.lengths[i] // 16 + 1) for s, i in ((first, p), (second, q))]

        def run(rows: np.ndarray) -> np.ndarray:
            return self.graph({"input_ids": pad_pairs(first, p[rows], second, q[rows])})["logits"]

        return in_batches(run, np.stack(sizes, axis=1))


class TwoGraphEngine(OnnxEngine):
    """For a model on an encoder. The whole graph also gives its encoded sentences; a second matches those."""

    def __init__(self, folder: Path, config: Any) -> None:
        self.whole = Graph(folder / ONNX_FILE, thread_count())
        self.matching = Graph(folder / stage_file("matching"))
        self.config, self.map = config, map

    def encode(self, sentences: Sentences) -> EncodedArrays:
        groups = list(group_by_length(sentences.lengths[:, None], BATCH_WORDS, ENCODER_PADDING))
        joined = EncodedArrays.join([self.encode_group(sentences, rows) for rows in groups])
        return joined.select(np.concatenate(groups).argsort())

    def encode_group(self, sentences: Sentences, rows: np.ndarray) -> EncodedArrays:
        """The graph reads pairs, so half of the sentences go on each side."""
        p, q = np.resize(rows, (2, (len(rows) + 1) // 2))
        read = self.whole({"input_ids": pad_pairs(sentences, p, sentences, q)})
        return EncodedArrays({name: read[name] for name in COLUMNS}, read["lengths"]).select(
            np.arange(len(rows))
        )

    def logits(self, first: EncodedArrays, p: np.ndarray, second: EncodedArrays, q: np.ndarray) -> np.ndarray:
        def run(rows: np.ndarray) -> np.ndarray:
            batch = EncodedArrays.join([first.select(p[rows]), second.select(q[rows])])
            return self.matching(batch.columns | {"lengths": batch.lengths})["logits"]

        return in_batches(run, np.stack([first.lengths[p], second.lengths[q]], axis=1))
