"""A model to learn from: a cross-encoder, a sentence-embedding model, or one of ours."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..errors import InputError
from ..files import is_hub_id
from ..hub import LOCAL_MODEL, STARTER_NAME
from ..runtime.checkpoints import find_folder, has_encoder, is_ours, model_digest
from ..runtime.matcher import Matcher
from ..runtime.other_models import open_other_model
from ..search.shelves import EncoderShelf
from ..starter import is_starter
from ..tables.records import Fields
from ..task import Task
from .teacher_scores import KeptScores

logger = logging.getLogger(__name__)

Run = Callable[[list[tuple[str, str]]], np.ndarray]  # gives (pairs, outputs)

CHUNK_PAIRS = 2048  # the most that an interruption loses
TIMED_PAIRS = 64
MATCHING_SHARE = 0.05  # of the time for a pair of new texts


@dataclass
class Teacher:
    name: str  # safe to publish
    digest: str
    task: Task  # its `activate` turns what `run` gives into what the teacher's own `predict` gives
    run: Run
    run_remembering: Run | None = None  # the same, but it encodes no text that an earlier call did
    fields: Fields | None = None  # of the records that it was trained on

    def outputs(self, pairs: list[tuple[str, str]], folder: Path) -> np.ndarray:
        """The outputs for `pairs`, kept in `folder` as they come, so that none is computed twice."""
        kept = KeptScores(folder, self.digest)
        new = [pair for pair in dict.fromkeys(pairs) if pair not in kept]
        self.announce(new)
        with tqdm(total=len(new), unit=" pairs", desc="Teacher", disable=None) as progress:
            for start in range(0, len(new), CHUNK_PAIRS):
                chunk = new[start : start + CHUNK_PAIRS]
                kept.add(chunk, (self.run_remembering or self.run)(chunk))
                progress.update(len(chunk))
        return np.array([kept[pair] for pair in pairs], np.float32)

    def announce(self, pairs: list[tuple[str, str]]) -> None:
        """Estimates the time from a sample, if there is enough to do."""
        if len(pairs) <= 16 * TIMED_PAIRS:
            return
        seconds = len(pairs) / pairs_per_second(self.run, pairs[:: len(pairs) // TIMED_PAIRS])
        if self.run_remembering:  # encoding is most of the work
            seconds *= MATCHING_SHARE + len({text for pair in pairs for text in pair}) / (2 * len(pairs))
        logger.info(
            "The teacher will score %s pairs, in about %d min; `teacher_pairs=` sets how many are made.",
            *(f"{len(pairs):,}", math.ceil(seconds / 60)),
        )


def pairs_per_second(run: Run, pairs: list[tuple[str, str]]) -> float:
    run(pairs[:8])
    start = time.perf_counter()
    run(pairs)
    return len(pairs) / (time.perf_counter() - start)


def load_teacher(source: str | Path, device: str | None) -> Teacher:
    folder = find_folder(source)
    named = partial(Teacher, public_name(source, folder), model_digest(folder))
    if is_ours(folder):
        matcher = Matcher(folder, device)
        teacher = named(matcher.task, matcher.logits, keeping_states(matcher), matcher.fields)
    elif hasattr(model := open_other_model(folder, source, device), "predict"):
        teacher = named(*by_classifying(model))
    else:
        teacher = named(Task("scores"), partial(cosines, model), partial(cosines, model, vectors={}))
    if teacher.task.kind != "classes" and len(teacher.task.outputs) > 1:
        raise InputError(f"Expected a teacher with classes or one output, but {source} gives several a pair.")
    return teacher


def keeping_states(matcher: Matcher) -> Run | None:
    if not has_encoder(matcher.config):
        return None
    shelf = EncoderShelf(matcher, column=0, is_query=False)
    return lambda pairs: shelf.logits(shelf.as_first, pairs)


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


def cosines(
    encoder: Any, pairs: list[tuple[str, str]], vectors: dict[str, np.ndarray] | None = None
) -> np.ndarray:
    """`vectors` has those of earlier texts, and gains the new ones."""
    vectors = {} if vectors is None else vectors
    if new := [text for text in dict.fromkeys(chain(*pairs)) if text not in vectors]:
        encoded = encoder.encode(new, normalize_embeddings=True, show_progress_bar=False)
        vectors.update(zip(new, encoded, strict=True))
    return np.array([[vectors[text] @ vectors[text_pair]] for text, text_pair in pairs])
