"""The two back ends. Each encodes sentences, then gives logits for pairs of encoded sentences."""

from pathlib import Path

import numpy as np
import torch

from ..errors import InputError
from ..models.grouping import group_by_length
from ..models.modeling_pair import Encoded, PairForSequenceClassification
from .sentences import Sentences, pad_pairs

ONNX_BATCH_WORDS = 1024  # its matching then fits the CPU's cache
ONNX_BATCH_PADDING = 96
ONNX_EXTRA = "ONNX needs the extra `onnx`; install it with: pip install '.[onnx]' in the project's folder."


class TorchEngine:
    def __init__(self, model: PairForSequenceClassification) -> None:
        self.model = model
        self.device = model.device

    @torch.inference_mode()
    def encode(self, sentences: Sentences) -> Encoded:
        return self.model.backbone.encode(self.tensor(sentences.ids))

    @torch.inference_mode()
    def logits(self, first: Encoded, p: np.ndarray, second: Encoded, q: np.ndarray) -> np.ndarray:
        p_spans, q_spans = first.words.spans[self.tensor(p)], second.words.spans[self.tensor(q)]
        joined = self.model.backbone.compare_all(first, p_spans, second, q_spans)
        return self.model.head(joined).float().cpu().numpy()

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


class OnnxEngine:
    """The graph takes whole pairs, so there is nothing to encode ahead."""

    def __init__(self, path: Path) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise InputError(ONNX_EXTRA) from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()  # it would ignore OMP_NUM_THREADS
        try:
            self.session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except onnxruntime.capi.onnxruntime_pybind11_state.InvalidProtobuf as error:
            raise InputError(f"{path} is cut off or damaged; copy or export it again.") from error

    def encode(self, sentences: Sentences) -> Sentences:
        return sentences

    def logits(self, first: Sentences, p: np.ndarray, second: Sentences, q: np.ndarray) -> np.ndarray:
        # A very long word counts as several, since its bytes widen the whole batch.
        sizes = [np.maximum(s.word_counts[i], s.lengths[i] // 16 + 1) for s, i in ((first, p), (second, q))]
        groups = list(group_by_length(np.stack(sizes, axis=1), ONNX_BATCH_WORDS, ONNX_BATCH_PADDING))
        batches = (pad_pairs(first, p[rows], second, q[rows]) for rows in groups)
        logits = np.concatenate([self.session.run(None, {"input_ids": batch})[0] for batch in batches])
        return logits[np.concatenate(groups).argsort()]
