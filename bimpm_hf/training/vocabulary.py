"""Which words a new model knows, and how common each word is. Only a source of vectors can list a word."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from tokenizers import Tokenizer

from ..models.parsing import parse_words
from ..models.ragged import take
from ..models.spelling import PRIME, hash_words
from ..models.tokenization_bimpm import BiMPMTokenizer
from ..models.vocabulary import MARKER
from ..models.words import WORD_NORM, WordLayer, known_keys
from ..runtime.sentences import Sentences
from ..vectors.loading import DEFAULT_VECTORS, VectorSource, load_vectors

logger = logging.getLogger(__name__)

GENERAL_WORDS = 50_000  # from the vectors, whatever the training data
TRAINING_WORDS = 100_000  # the commonest so many are looked up further down in a source that the user named
TEXTS_AT_ONCE = 20_000
KEYS = 2**32  # more than there are


@dataclass
class Vocabulary:
    words: list[str]  # in the source's order
    vectors: np.ndarray
    scale: float  # brings `vectors` to the norm that the model expects
    source: str


def build_vocabulary(
    texts: Iterable[str], source: VectorSource | None, max_word_size: int | None, whole_codes: bool
) -> Vocabulary:
    split = splitter(BiMPMTokenizer.from_words([], whole_codes=whole_codes).backend_tokenizer)

    def one_word(entry: str) -> str | None:
        if entry.isascii() and entry.isalnum():  # nearly every entry of a large file
            return entry.lower()
        words = split(entry)
        return words[0] if len(words) == 1 else None

    needed = commonest_words(texts, split) if source else []
    loaded = load_vectors(
        source or DEFAULT_VECTORS, max_words=GENERAL_WORDS, needed=needed, normalize=one_word
    )
    listed = [row for row, word in enumerate(loaded.words) if word not in loaded.composed]
    vectors = reduce_width(loaded.vectors[listed], max_word_size)
    scale = WORD_NORM / max(float(np.linalg.norm(vectors[:GENERAL_WORDS], axis=1).mean()), 1e-12)
    return Vocabulary([loaded.words[row] for row in listed], vectors, scale, loaded.name)


def splitter(tokenizer: Tokenizer) -> Callable[[str], list[str]]:
    normalize, split = tokenizer.normalizer.normalize_str, tokenizer.pre_tokenizer.pre_tokenize_str
    return lambda text: [word.removeprefix(MARKER) for word, _ in split(normalize(text))]


def commonest_words(texts: Iterable[str], split: Callable[[str], list[str]]) -> list[str]:
    counts = Counter[str]()
    for piece, count in Counter(piece for text in texts for piece in text.split(" ")).items():
        counts.update(dict.fromkeys(split(piece), count))
    return [word for word, _ in counts.most_common(TRAINING_WORDS)]


def count_words(words: WordLayer, tokenizer: BiMPMTokenizer, texts: Iterable[str]) -> None:
    """Tell the word layer how common the words of the training text are, and how many it does not know."""
    distinct, config = list(dict.fromkeys(texts)), words.config
    found = []
    for start in range(0, len(distinct), TEXTS_AT_ONCE):
        sentences = Sentences.encode(tokenizer.backend_tokenizer, distinct[start : start + TEXTS_AT_ONCE])
        found.append(keys_once_a_sentence(torch.from_numpy(sentences.ids), config.max_sentence_length))
    keys, counts = torch.cat([keys for keys, _ in found]).unique(return_counts=True)
    if config.num_hashed_words:
        # Numbers are so few that anyone could try them all against the counters.
        counted = ~torch.isin(keys, torch.cat([numbers for _, numbers in found]))
        words.hashed.count(keys[counted], counts[counted], len(distinct))
    share = float(counts[keys < PRIME].sum() / counts.sum())
    config.unknown_word_share = max(config.unknown_word_share, round(share, 2))
    logger.info(
        "The vocabulary covers %.1f%% of the training text; other words go by their spelling.",
        100 * (1 - share),
    )


def keys_once_a_sentence(ids: torch.Tensor, max_words: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The keys of all words, and those of the numbers that the vocabulary lacks."""
    parsed = parse_words(ids, max_words)
    letters, hashes = parsed.letters, hash_words(parsed.letters)
    keys = take(hashes, parsed.unknown).where(parsed.unknown > 0, known_keys(parsed.ids))
    is_number = letters.sum((letters.values > ord("9")).long()) == 0
    is_number &= letters.sum((letters.values >= ord("0")).long()) > 0
    return (torch.repeat_interleave(parsed.spans.lengths) * KEYS + keys).unique() % KEYS, hashes[is_number]


def reduce_width(vectors: np.ndarray, width: int | None) -> np.ndarray:
    """The leading principal components."""
    if width is None or vectors.shape[1] <= width:
        return vectors
    centred = torch.from_numpy(vectors - vectors.mean(axis=0))
    components = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors[:, -width:]
    return (centred @ components.float()).numpy()
