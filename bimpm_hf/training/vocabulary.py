"""Which words a new model knows, and the vectors that they start from."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from ..models.tokenization_bimpm import BiMPMTokenizer
from ..models.vocabulary import MARKER
from ..models.words import WORD_NORM, unknown_vectors
from ..vectors.loading import load_vectors

logger = logging.getLogger(__name__)

GENERAL_WORDS = 50_000  # from the vectors, whatever the training data
TRAINING_WORDS = 50_000  # more from the training data, at the most
# A word that no source lists must be common to join, so that names and ids stay out of a shared model.
MIN_SENTENCES = 5
LOOKS_LIKE_AN_ID = re.compile(r"\d.*\d.*\d.*\d.*\d|\d.*[^\d].*\d|.{31}")
ADDRESS = re.compile(r"\S@\S+\.|://")


@dataclass
class Vocabulary:
    words: list[str]  # the learned ones last
    vectors: np.ndarray
    num_learned: int
    scale: float  # brings `vectors` to the norm that the model expects
    source: str


@dataclass
class WordCounts:
    """In how many distinct sentences each word occurs."""

    counts: Counter[str]
    in_addresses: Counter[str]

    @classmethod
    def of(cls, texts: Iterable[str], tokenizer: Tokenizer) -> "WordCounts":
        split = cache(splitter(tokenizer))
        counts, in_addresses = Counter[str](), Counter[str]()
        for text in dict.fromkeys(texts):
            pieces = text.split(" ")
            counts.update({word: 1 for piece in pieces for word in split(piece)}.keys())
            if "@" in text or "://" in text:
                in_addresses.update(
                    {word for piece in pieces if ADDRESS.search(piece) for word in split(piece)}
                )
        return cls(counts, in_addresses)

    def frequent_first(self) -> list[str]:
        return sorted(self.counts, key=lambda word: (-self.counts[word], word))

    def is_common(self, word: str, sentences: int = MIN_SENTENCES) -> bool:
        """Whether a model may give away that its training data had this word."""
        enough = self.counts[word] - self.in_addresses[word] >= sentences
        return enough and not LOOKS_LIKE_AN_ID.search(word)

    def coverage(self, known: Iterable[str]) -> float:
        return sum(self.counts[word] for word in known) / max(self.counts.total(), 1)


def splitter(tokenizer: Tokenizer) -> Callable[[str], list[str]]:
    normalize, split = tokenizer.normalizer.normalize_str, tokenizer.pre_tokenizer.pre_tokenize_str
    return lambda text: [word.removeprefix(MARKER) for word, _ in split(normalize(text))]


def build_vocabulary(
    texts: Iterable[str],
    source: str | Path,
    max_word_size: int | None,
    learned_words: int,
    learn_uncovered: bool,
) -> Vocabulary:
    tokenizer = BiMPMTokenizer.from_words([]).backend_tokenizer
    split = splitter(tokenizer)

    def one_word(entry: str) -> str | None:
        if entry.isascii() and entry.isalnum():  # nearly every entry of a large file
            return entry.lower()
        words = split(entry)
        return words[0] if len(words) == 1 else None

    counts = WordCounts.of(texts, tokenizer)
    frequent = counts.frequent_first()
    loaded = load_vectors(source, max_words=GENERAL_WORDS, needed=frequent, normalize=one_word)
    row_of = {word: row for row, word in enumerate(loaded.words)}
    listed = [word for word in loaded.words if word not in loaded.composed]
    general = dict.fromkeys(listed[:GENERAL_WORDS])
    needed_sentences = dict.fromkeys(listed, 1)
    joining = [
        word
        for word in frequent
        if word not in general and counts.is_common(word, needed_sentences.get(word, MIN_SENTENCES))
    ]
    words = [*general, *(word for word in joining[:TRAINING_WORDS] if learn_uncovered or word in row_of)]

    table = reduce_width(loaded.vectors, max_word_size)
    scale = WORD_NORM / max(float(np.linalg.norm(table[: len(general) or None], axis=1).mean()), 1e-12)
    covered = [word for word in words if word in row_of]
    logger.info(
        "The vectors of %s cover %.1f%% of the training text; the vocabulary has %s words.",
        *(loaded.name, 100 * counts.coverage(covered), f"{len(words):,}"),
    )
    learned = set(filter(counts.is_common, frequent[:learned_words])) | (set(words) - row_of.keys())
    words.sort(key=learned.__contains__)
    vectors = table[[row_of.get(word, 0) for word in words]]
    if uncovered := [index for index, word in enumerate(words) if word not in row_of]:
        vectors[uncovered] = (
            unknown_vectors([words[index] for index in uncovered], table.shape[1]).numpy() / scale
        )
    return Vocabulary(words, vectors, len(learned.intersection(words)), scale, loaded.name)


def reduce_width(vectors: np.ndarray, width: int | None) -> np.ndarray:
    """The leading principal components."""
    if width is None or vectors.shape[1] <= width:
        return vectors
    centred = torch.from_numpy(vectors - vectors.mean(axis=0))
    components = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors[:, -width:]
    return (centred @ components.float()).numpy()
