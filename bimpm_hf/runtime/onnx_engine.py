"""Running an export in ONNX Runtime."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..models.grouping import group_by_length
from .checkpoints import MATCHING_FILE, ONNX_FILE, undamaged
from .encoded import COLUMNS, EncodedArrays
from .sentences import Sentences, pad_pairs
from .workers import in_parallel, thread_count

BATCH_WORDS = 1024  # its matching then fits the CPU's cache
BATCH_PADDING, ENCODER_PADDING = 96, 32
ONNX_EXTRA = "ONNX needs the extra `onnx`; install it with: pip install '.[onnx]' in the project's folder."


class OnnxEngine:
    """The graph takes whole pairs, so there is nothing to encode ahead."""

    def __init__(self, folder: Path) -> None:
        self.session = open_session(folder / ONNX_FILE)
        self.map: Callable[..., Iterator[Any]] = in_parallel

    def encode(self, sentences: Sentences) -> Sentences:
        return sentences

    def logits(self, first: Sentences, p: np.ndarray, second: Sentences, q: np.ndarray) -> np.ndarray:
        # A very long word counts as several, since its bytes widen the whole batch.
        sizes = [np.maximum(s.word_counts[i], s.lengths[i] // 16 + 1) for s, i in ((first, p), (second, q))]

        def run(rows: np.ndarray) -> np.ndarray:
            return self.session.run(None, {"input_ids": pad_pairs(first, p[rows], second, q[rows])})[0]

        return in_batches(run, np.stack(sizes, axis=1))


class OnnxEncoderEngine:
    """For a model on an encoder. The whole graph also gives its encoded sentences; a second matches those."""

    def __init__(self, folder: Path, pooling: str) -> None:
        self.session = open_session(folder / ONNX_FILE, thread_count())  # its products are large
        self.matching, self.pooling = open_session(folder / MATCHING_FILE), pooling
        self.map: Callable[..., Iterator[Any]] = map

    def encode(self, sentences: Sentences) -> EncodedArrays:
        groups = list(group_by_length(sentences.lengths[:, None], BATCH_WORDS, ENCODER_PADDING))
        joined = EncodedArrays.join([self.encode_group(sentences, rows) for rows in groups])
        return joined.select(np.concatenate(groups).argsort())

    def encode_group(self, sentences: Sentences, rows: np.ndarray) -> EncodedArrays:
        """The graph reads pairs, so half of the sentences go on each side. Matching them costs little."""
        p, q = np.resize(rows, (2, (len(rows) + 1) // 2))
        input_ids = pad_pairs(sentences, p, sentences, q)
        *columns, lengths = self.session.run([*COLUMNS, "lengths"], {"input_ids": input_ids})
        return EncodedArrays(dict(zip(COLUMNS, columns, strict=True)), lengths).select(np.arange(len(rows)))

    def logits(self, first: EncodedArrays, p: np.ndarray, second: EncodedArrays, q: np.ndarray) -> np.ndarray:
        def run(rows: np.ndarray) -> np.ndarray:
            batch = EncodedArrays.join([first.select(p[rows]), second.select(q[rows])])
            return self.matching.run(None, batch.columns | {"lengths": batch.lengths})[0]

        return in_batches(run, np.stack([first.lengths[p], second.lengths[q]], axis=1))

    def sentence_vectors(self, encoded: EncodedArrays) -> np.ndarray:
        return encoded.sentence_vectors(self.pooling)

    def to_arrays(self, encoded: EncodedArrays) -> EncodedArrays:
        return encoded

    from_arrays = to_arrays


def in_batches(run: Callable[[np.ndarray], np.ndarray], lengths: np.ndarray) -> np.ndarray:
    """The logits of pairs with these `lengths`, from a function of some pairs' numbers."""
    groups = list(group_by_length(lengths, BATCH_WORDS, BATCH_PADDING))
    return np.concatenate([*in_parallel(run, groups)])[np.concatenate(groups).argsort()]


def open_session(path: Path, threads: int = 1) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(ONNX_EXTRA) from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with undamaged(path):
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
