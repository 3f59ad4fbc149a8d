"""A model to learn from: a cross-encoder, a sentence-embedding model, or one of ours."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..errors import InputError
from ..files import is_hub_id, staged
from ..hub import LOCAL_MODEL, STARTER_NAME
from ..runtime.checkpoints import find_folder, is_ours, model_digest
from ..runtime.matcher import Matcher
from ..runtime.other_models import open_other_model
from ..runtime.sentences import number
from ..starter import is_starter
from ..task import Task

Run = Callable[[list[tuple[str, str]]], np.ndarray]  # gives (pairs, outputs)

CHUNK_PAIRS = 2048  # the most that an interruption loses


@dataclass
class Teacher:
    name: str  # safe to publish
    digest: str
    task: Task  # its `activate` turns what `run` gives into what the teacher's own `predict` gives
    run: Run

    def outputs(self, pairs: list[tuple[str, str]], folder: Path) -> np.ndarray:
        """The outputs for `pairs`, kept in `folder` as they come, so that none is computed twice."""
        parts = []
        with tqdm(total=len(pairs), unit=" pairs", desc="Teacher", disable=None) as progress:
            for start in range(0, len(pairs), CHUNK_PAIRS):
                chunk = pairs[start : start + CHUNK_PAIRS]
                key = hashlib.sha256(json.dumps([self.digest, chunk]).encode()).hexdigest()
                if not (path := folder / f"teacher-{key}.npy").is_file():
                    with staged(path) as unfinished, unfinished.open("wb") as file:
                        np.save(file, self.run(chunk))
                parts.append(np.load(path))
                progress.update(len(chunk))
        return np.concatenate(parts).astype(np.float32)


def load_teacher(source: str | Path, device: str | None) -> Teacher:
    folder = find_folder(source)
    run: Run
    if is_ours(folder):
        matcher = Matcher(folder, device)
        task, run = matcher.task, matcher.logits
    else:
        model = open_other_model(folder, source, device)
        task, run = by_classifying(model) if hasattr(model, "predict") else by_cosine(model)
    if task.kind != "classes" and len(task.outputs) > 1:
        raise InputError(f"Expected a teacher with classes or one output, but {source} gives several a pair.")
    return Teacher(public_name(source, folder), model_digest(folder), task, run)


def public_name(source: str | Path, folder: Path) -> str:
    """What a card and a config may say of a model. A folder's name is its owner's affair."""
    return STARTER_NAME if is_starter(folder) else str(source) if is_hub_id(source) else LOCAL_MODEL


def by_classifying(cross_encoder: Any) -> tuple[Task, Run]:
    count = cross_encoder.num_labels
    names = [name for _, name in sorted(cross_encoder.config.id2label.items())]
    if len(names) != count:  # the config is that of a language model or an encoder under the head
        names = ["score"] if count == 1 else [f"LABEL_{index}" for index in range(count)]
    is_probability = isinstance(cross_encoder.activation_fn, torch.nn.Sigmoid)
    activation = torch.nn.Identity() if is_probability or count > 1 else None

    def run(pairs: list[tuple[str, str]]) -> np.ndarray:
        outputs = cross_encoder.predict(pairs, activation_fn=activation, show_progress_bar=False)
        return outputs.reshape(len(pairs), -1)

    if is_probability:
        return Task("ranking", (f"not {names[0]}", *names)), run
    return Task("classes" if count > 1 else "scores", tuple(names)), run


def by_cosine(encoder: Any) -> tuple[Task, Run]:
    def run(pairs: list[tuple[str, str]]) -> np.ndarray:
        texts, places = number(text for pair in pairs for text in pair)
        vectors = encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)[places]
        return (vectors[::2] * vectors[1::2]).sum(axis=1, keepdims=True)

    return Task("scores"), run
