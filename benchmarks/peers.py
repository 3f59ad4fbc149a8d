"""The MiniLM cross-encoder, also as int8 ONNX, and the bi-encoder: from strings to scores, as ours are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoTokenizer

NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"
BI_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
INT8_FILE = "minilm.onnx"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
Predict = Callable[[list[tuple[str, str]]], Any]


def cross_encoder(device: str = "cpu") -> Predict:
    model = CrossEncoder(NAME, device=device)
    return lambda pairs: model.predict(pairs, show_progress_bar=False)


def bi_encoder(device: str = "cpu") -> Predict:
    """The cosine of two sentence vectors. Each distinct sentence is encoded once."""
    model = SentenceTransformer(BI_ENCODER, device=device)

    def predict(pairs: list[tuple[str, str]]) -> np.ndarray:
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        vectors = model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        vector_of = dict(zip(texts, vectors, strict=True))
        return np.array([vector_of[first] @ vector_of[second] for first, second in pairs])

    return predict


def export_cross_encoder(folder: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    if (folder / INT8_FILE).is_file():
        return
    loaded = CrossEncoder(NAME, device="cpu", model_kwargs={"attn_implementation": "eager"})
    example = loaded.tokenizer(["a b", "c"], ["d", "e f g"], padding=True, return_tensors="pt")
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    program = torch.onnx.export(
        loaded.model.eval(),
        kwargs={name: example[name] for name in INPUTS},
        dynamic_shapes=dict.fromkeys(INPUTS, free),
        verbose=False,
    )
    graph = program.model_proto
    del graph.graph.value_info[:]  # the quantizer transposes weights, then trips over their noted shapes
    quantize_dynamic(graph, folder / INT8_FILE, reduce_range=True)


def int8_cross_encoder(folder: Path) -> Predict:
    import onnxruntime

    tokenizer = AutoTokenizer.from_pretrained(NAME)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / INT8_FILE, options)

    def predict(pairs: list[tuple[str, str]]) -> list[np.ndarray]:
        pairs = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))
        batches = (
            tokenizer(pairs[i : i + 16], padding=True, return_tensors="np") for i in range(0, len(pairs), 16)
        )
        return [session.run(None, {name: batch[name] for name in INPUTS})[0] for batch in batches]

    return predict
