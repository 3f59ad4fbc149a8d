"""Running an export in ONNX Runtime."""

import os
import sys
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..models.grouping import group_by_length
from .checkpoints import ONNX_FILE, undamaged
from .sentences import Sentences, pad_pairs

BATCH_WORDS = 1024  # its matching then fits the CPU's cache
BATCH_PADDING = 96
ONNX_EXTRA = "ONNX needs the extra `onnx`; install it with: pip install '.[onnx]' in the project's folder."


class OnnxEngine:
    """The graph takes whole pairs, so there is nothing to encode ahead."""

    def __init__(self, folder: Path) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise InputError(ONNX_EXTRA) from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        with undamaged(folder / ONNX_FILE) as path:
            self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def encode(self, sentences: Sentences) -> Sentences:
        return sentences

    def logits(self, first: Sentences, p: np.ndarray, second: Sentences, q: np.ndarray) -> np.ndarray:
        # A very long word counts as several, since its bytes widen the whole batch.
        sizes = [np.maximum(s.word_counts[i], s.lengths[i] // 16 + 1) for s, i in ((first, p), (second, q))]
        groups = list(group_by_length(np.stack(sizes, axis=1), BATCH_WORDS, BATCH_PADDING))
        batches = (pad_pairs(first, p[rows], second, q[rows]) for rows in groups)
        logits = np.concatenate([self.session.run(None, {"input_ids": batch})[0] for batch in batches])
        return logits[np.concatenate(groups).argsort()]


def thread_count() -> int:
    """As torch counts, since ONNX Runtime heeds neither `OMP_NUM_THREADS` nor the process's affinity."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    if (asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdecimal():
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0  # 0 is all cores
