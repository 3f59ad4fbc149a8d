"""Running an export's stages in ONNX Runtime."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..models.grouping import group_by_length
from ..models.vocabulary import FIRST_WORD
from .checkpoints import has_encoder
from .encoded import EncodedArrays
from .graphs import Arrays, open_stages
from .sentences import Sentences, ranges
from .workers import in_parallel, thread_count

BATCH_WORDS = 1024  # its matching then fits the CPU's cache
BATCH_PADDING, ENCODER_PADDING = 128, 32
FEW_IDS = 256  # up to here, parsing takes longer than looking each word up


class OnnxEngine:
    """Layer 1 reads all sentences at once. The later layers take groups of similar length."""

    def __init__(self, folder: Path, config: Any) -> None:
        self.config, self.on_encoder = config, has_encoder(config)
        # An encoder's large products share out their own work.
        threads = {"context": thread_count()} if self.on_encoder else {"context": 1, "known_words": 1}
        self.stages = open_stages(folder, threads | {"words": 1, "comparing": 1})
        self.map: Callable[..., Iterator[Any]] = map if self.on_encoder else in_parallel

    def encode(self, sentences: Sentences) -> EncodedArrays:
        words = self.plain_words(sentences) or self.stages["words"]({"run": sentences.ids})
        context = self.context(words)
        _, lengths = words.pop("starts"), words.pop("lengths")
        return EncodedArrays(words | context, lengths)

    def plain_words(self, sentences: Sentences) -> Arrays | None:
        """Layer 1 for a few sentences in which each id is a word and none is to be cut."""
        if self.on_encoder or len(sentences.ids) > min(FEW_IDS, self.config.max_sentence_length):
            return None
        lengths = sentences.lengths - 1
        if np.count_nonzero(sentences.ids < FIRST_WORD) > len(lengths) or not lengths.all():
            return None
        rows = (sentences.ids >= FIRST_WORD).nonzero()[0]
        spans = {"starts": lengths.cumsum() - lengths, "lengths": lengths, "rows": rows}
        return spans | self.stages["known_words"]({"ids": sentences.ids})

    def context(self, words: Arrays) -> Arrays:
        graph, starts, lengths = self.stages["context"], words["starts"], words["lengths"]
        padding = ENCODER_PADDING if self.on_encoder else BATCH_PADDING
        groups = list(group_by_length(lengths[:, None], BATCH_WORDS, padding))
        if len(groups) == 1:
            return graph(words)
        columns = graph.empty_outputs(lengths.sum())

        def fill(rows: np.ndarray) -> None:
            places = ranges(starts[rows], lengths[rows])
            for name, values in graph(words | {"starts": starts[rows], "lengths": lengths[rows]}).items():
                columns[name][places] = values

        list(self.map(fill, groups))
        return columns

    def logits(self, first: EncodedArrays, p: np.ndarray, second: EncodedArrays, q: np.ndarray) -> np.ndarray:
        sides = {f"first.{name}": values for name, values in first.columns.items()}
        sides |= {f"second.{name}": values for name, values in second.columns.items()}
        starts = np.array([first.starts[p], second.starts[q]])
        lengths = np.array([first.lengths[p], second.lengths[q]])

        def run(rows: np.ndarray) -> np.ndarray:
            spans = {"starts": starts[:, rows].ravel(), "lengths": lengths[:, rows].ravel()}
            return self.stages["comparing"](sides | spans)["logits"]

        return in_batches(run, lengths.T)

    # The rest is for a model on an encoder.

    def sentence_vectors(self, encoded: EncodedArrays) -> np.ndarray:
        return encoded.sentence_vectors(self.config.pooling)

    def to_arrays(self, encoded: EncodedArrays) -> EncodedArrays:
        return encoded

    from_arrays = to_arrays


def in_batches(run: Callable[[np.ndarray], np.ndarray], lengths: np.ndarray) -> np.ndarray:
    """The logits of pairs with these `lengths`, from a function of some pairs' numbers."""
    groups = list(group_by_length(lengths, BATCH_WORDS, BATCH_PADDING))
    if len(groups) == 1:
        return run(groups[0])
    return np.concatenate([*in_parallel(run, groups)])[np.concatenate(groups).argsort()]
