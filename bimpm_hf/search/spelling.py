"""Candidates by shared spelling: TF-IDF of character trigrams, words and pairs of words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..runtime.workers import in_parallel

FEATURE_BITS = 20  # features are hashed, so there is no vocabulary to fit or to store
# A query follows its rarest features until they have led to so many rows. So its time does not grow with
# the collection, and in a small one nothing is left out.
MAX_POSTINGS = 10_000
WORD_PAIR_WEIGHT = 0.5  # in a large collection only these are rare, but a rewording keeps few of them
STEP_TEXTS, STEP_QUERIES = 4096, 256
JOINERS = re.compile(r"(?<=\w)[-./'’](?=\w)")
SEPARATORS = re.compile(r"[\s!-/:-@\[-`{-~]+")

Similar = tuple[np.ndarray, np.ndarray]  # some rows of a collection, and how like a query each is


def count_features(texts: Sequence[str]) -> sparse.csr_array:
    """(texts, features)"""
    steps = [
        features_of(texts[start : start + STEP_TEXTS]) for start in range(0, len(texts) or 1, STEP_TEXTS)
    ]
    return sparse.vstack(steps, format="csr") if len(steps) > 1 else steps[0]


def features_of(texts: Sequence[str]) -> sparse.csr_array:
    texts = [plain(text) for text in texts]
    letters = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    trigrams = mix(mix(mix(letters[:-2]) + letters[1:-1]) + letters[2:])
    inside = owners[:-2] == owners[2:]

    # A word's hash comes from the trigrams that are centred on its letters.
    in_word = letters[1:-1] != ord(" ")
    starts = np.flatnonzero(in_word & (letters[:-2] == ord(" ")))
    words, word_owners = mix(np.add.reduceat(trigrams * in_word, starts)), owners[starts]
    neighbours = word_owners[:-1] == word_owners[1:]
    word_pairs = mix(mix(words[:-1]) + words[1:])[neighbours]

    hashes = np.concatenate([trigrams[inside], words, word_pairs])
    rows = np.concatenate([owners[:-2][inside], word_owners, word_owners[1:][neighbours]])
    weights = np.ones(len(hashes), np.float32)
    weights[len(hashes) - len(word_pairs) :] = WORD_PAIR_WEIGHT
    columns = (hashes >> np.uint64(64 - FEATURE_BITS)).astype(np.int32)
    return sparse.coo_array((weights, (rows, columns)), (len(texts), 2**FEATURE_BITS)).tocsr()  # sums repeats


def plain(text: str) -> str:
    """In lower case, with one space around each word. Codes such as ps-lx350h lose their hyphens."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return SEPARATORS.sub(" ", f" {JOINERS.sub('', folded)} ")


def mix(numbers: np.ndarray) -> np.ndarray:
    return (numbers ^ (numbers >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)


class Postings:
    """For each feature, the rows of a collection that have it."""

    def __init__(self, counts: sparse.csr_array) -> None:
        self.frequencies = np.bincount(counts.indices, minlength=2**FEATURE_BITS)
        self.rarity = (np.log((1 + counts.shape[0]) / (1 + self.frequencies)) + 1).astype(np.float32)
        self.rows = sparse.csr_array(
            (self.weights(counts), counts.indices, counts.indptr), counts.shape
        ).T.tocsr()

    def weights(self, counts: sparse.csr_array) -> np.ndarray:
        """TF-IDF for each stored count, such that a text has length 1."""
        weights = np.minimum(counts.data, 1) + np.log(np.maximum(counts.data, 1))
        weights *= self.rarity[counts.indices]
        sizes = np.diff(counts.indptr)
        norms = np.sqrt(np.add.reduceat(np.square(weights), counts.indptr[:-1][sizes > 0]))
        return weights / np.repeat(norms, sizes[sizes > 0])

    def similar(self, queries: sparse.csr_array) -> Iterator[Similar]:
        starts = range(0, queries.shape[0], STEP_QUERIES)
        steps = (queries[start : start + STEP_QUERIES] for start in starts) if len(starts) > 1 else [queries]
        for found in in_parallel(self.cosines, steps):
            for begin, end in pairwise(found.indptr.tolist()):
                yield found.indices[begin:end], found.data[begin:end]

    def cosines(self, queries: sparse.csr_array) -> sparse.csr_array:
        """(queries, rows), over each query's rarest features."""
        owners = np.repeat(np.arange(queries.shape[0]), np.diff(queries.indptr))
        costs = self.frequencies[queries.indices]
        rarest_first = np.argsort(owners << 32 | costs, kind="stable")
        spent = np.concatenate([[0], costs[rarest_first].cumsum()])
        followed = rarest_first[spent[:-1] - spent[queries.indptr[owners]] <= MAX_POSTINGS]
        ends = np.searchsorted(owners[followed], np.arange(queries.shape[0] + 1)).astype(np.int32)
        weights, features = self.weights(queries)[followed], queries.indices[followed]
        # Scaled up for the features left out, so that an equal text gets 1 in a collection of any size.
        weights /= np.bincount(owners[followed], np.square(weights))[owners[followed]]
        return sparse.csr_array((weights, features, ends), queries.shape) @ self.rows
