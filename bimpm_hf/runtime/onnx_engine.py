"""Running an export in ONNX Runtime."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..models.grouping import group_by_length
from .checkpoints import MATCHING_FILE, ONNX_FILE, undamaged
from .encoded import COLUMNS, EncodedArrays
from .sentences import Sentences, pad_pairs

BATCH_WORDS = 1024  # its matching then fits the CPU's cache
BATCH_PADDING, ENCODER_PADDING = 96, 32
ONNX_EXTRA = "ONNX needs the extra `onnx`; install it with: pip install '.[onnx]' in the project's folder."


class OnnxEngine:
    """The graph takes whole pairs, so there is nothing to encode ahead."""

    def __init__(self, folder: Path) -> None:
        self.session = open_session(folder / ONNX_FILE)

    def encode(self, sentences: Sentences) -> Sentences:
        return sentences

    def logits(self, first: Sentences, p: np.ndarray, second: Sentences, q: np.ndarray) -> np.ndarray:
        # A very long word counts as several, since its bytes widen the whole batch.
        sizes = [np.maximum(s.word_counts[i], s.lengths[i] // 16 + 1) for s, i in ((first, p), (second, q))]
        groups = list(group_by_length(np.stack(sizes, axis=1), BATCH_WORDS, BATCH_PADDING))
        batches = (pad_pairs(first, p[rows], second, q[rows]) for rows in groups)
        logits = np.concatenate([self.session.run(None, {"input_ids": batch})[0] for batch in batches])
        return logits[np.concatenate(groups).argsort()]


class OnnxEncoderEngine:
    """For a model on an encoder. The whole graph also gives its encoded sentences; a second matches those."""

    def __init__(self, folder: Path, pooling: str) -> None:
        self.session, self.matching = (open_session(folder / name) for name in (ONNX_FILE, MATCHING_FILE))
        self.pooling = pooling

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
        lengths = np.stack([first.lengths[p], second.lengths[q]], axis=1)
        groups = list(group_by_length(lengths, BATCH_WORDS, BATCH_PADDING))
        batches = (EncodedArrays.join([first.select(p[rows]), second.select(q[rows])]) for rows in groups)
        logits = [self.matching.run(None, batch.columns | {"lengths": batch.lengths})[0] for batch in batches]
        return np.concatenate(logits)[np.concatenate(groups).argsort()]

    def sentence_vectors(self, encoded: EncodedArrays) -> np.ndarray:
        return encoded.sentence_vectors(self.pooling)

    def to_arrays(self, encoded: EncodedArrays) -> EncodedArrays:
        return encoded

    from_arrays = to_arrays


def open_session(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(ONNX_EXTRA) from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    with undamaged(path):
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def thread_count() -> int:
    """As torch counts, since ONNX Runtime heeds neither `OMP_NUM_THREADS` nor the process's affinity."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    if (asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdecimal():
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0  # 0 is all cores
