"""A model to learn from: a cross-encoder, a sentence-embedding model, or one of ours."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import AutoConfig

from ..architectures import ARCHITECTURES
from ..errors import InputError
from ..files import staged
from ..runtime.checkpoints import public_name
from ..runtime.matcher import Matcher
from ..runtime.sentences import number

Pairs = list[tuple[str, str]]

CHUNK_PAIRS = 2048  # the most that an interruption loses


@dataclass
class Teacher:
    name: str
    labels: list[str]
    gives_logits: bool  # or scores on a scale of its own
    run: Callable[[Pairs], np.ndarray]  # (pairs, labels)

    def outputs(self, pairs: Pairs, folder: Path) -> np.ndarray:
        """The outputs for `pairs`, kept in `folder` as they come, so that none is computed twice."""
        parts = []
        with tqdm(total=len(pairs), unit=" pairs", desc="Teacher", disable=None) as progress:
            for start in range(0, len(pairs), CHUNK_PAIRS):
                chunk = pairs[start : start + CHUNK_PAIRS]
                path = (
                    folder
                    / f"teacher-{hashlib.sha256(json.dumps([self.name, chunk]).encode()).hexdigest()}.npy"
                )
                if not path.is_file():
                    with staged(path) as unfinished, unfinished.open("wb") as file:
                        np.save(file, self.run(chunk))
                parts.append(np.load(path))
                progress.update(len(chunk))
        return np.concatenate(parts).astype(np.float32)


def pairs_per_second(run: Callable[[Pairs], np.ndarray], pairs: Pairs) -> float:
    run(pairs[:8])
    start = time.perf_counter()
    run(pairs)
    return len(pairs) / (time.perf_counter() - start)


def load_teacher(source: str | Path, device: str | None) -> Teacher:
    source = str(Path(source).expanduser())
    try:
        config = None if source == "starter" else AutoConfig.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Found no model {source} to use as --teacher; give a folder or a Hub id."
        ) from error
    name = public_name(source)
    if config is None or config.model_type in ARCHITECTURES:
        matcher = Matcher(source, device)
        return Teacher(name, matcher.labels, matcher.config.problem_type != "regression", matcher.logits)

    from sentence_transformers import CrossEncoder, SentenceTransformer

    settings: dict[str, Any] = {"device": device, "model_kwargs": {"use_safetensors": True}}
    if any(kind.endswith("ForSequenceClassification") for kind in config.architectures or []):
        cross_encoder = CrossEncoder(source, activation_fn=torch.nn.Identity(), **settings)
        labels = [label for _, label in sorted(config.id2label.items())]

        def classify(pairs: Pairs) -> np.ndarray:
            return cross_encoder.predict(pairs, show_progress_bar=False).reshape(len(pairs), -1)

        # Rerankers too may be saved as "regression"; CrossEncoder's own setting then tells.
        activation = getattr(config, "sentence_transformers", {}).get("activation_fn", "")
        return Teacher(name, labels, config.problem_type != "regression" or "Sigmoid" in activation, classify)
    encoder = SentenceTransformer(source, **settings)

    def compare(pairs: Pairs) -> np.ndarray:
        texts, places = number(text for pair in pairs for text in pair)
        vectors = encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)[places]
        return (vectors[::2] * vectors[1::2]).sum(axis=1, keepdims=True)

    return Teacher(name, ["score"], False, compare)
