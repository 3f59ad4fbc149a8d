"""Word vectors from any source, cut down to the words that a model needs."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import InputError
from .encoders import EncoderTable
from .files import Entry, find_archive, read_vector_file
from .spacy import find_spacy_model, read_spacy_vectors, spacy_model_name

DEFAULT_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = {".txt", ".vec", ".bin", ".gz", ".bz2", ".xz", ".zip", ".model", ".kv", ".w2v"}


@dataclass(frozen=True, eq=False)
class WordVectors:
    """Distinct words, most frequent first, and a float32 row of `vectors` for each."""

    words: list[str] = field(repr=False)
    vectors: np.ndarray
    name: str  # safe to publish: never a local path
    composed: set[str] = field(default_factory=set, repr=False)  # words built from an encoder's pieces


def load_vectors(
    source: str | Path,
    *,
    max_words: int | None = 50_000,
    needed: Iterable[str] = (),
    normalize: Callable[[str], str | None] | None = None,
) -> WordVectors:
    """Read a GloVe, word2vec or fastText file, a spaCy model's folder, or an encoder (folder or Hub id).

    Keeps the first `max_words` words (`None`: all), and every word in `needed` that the source has.
    `normalize` maps an entry to the word that a tokenizer makes of it, or to `None` to skip it.
    """
    if max_words is not None and max_words < 0:
        raise InputError(f"Expected max_words to be 0 or more, or None for all words, but got {max_words}.")
    name, entries, encoder = open_source(source)
    needed = set(needed)
    listed = _select(entries, max_words, needed, normalize)
    composed = encoder.compose(sorted(needed - listed.keys())) if encoder else {}
    kept = listed | composed
    if not kept:
        raise InputError(f"Found no usable word in the vectors {source}; choose other vectors.")
    words, vectors = list(kept), np.array(list(kept.values()), dtype=np.float32)
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        raise InputError(
            f"Expected finite numbers in {source}, but the vector of {words[finite.argmin()]!r} "
            "holds NaN or infinity; remove that entry or choose other vectors."
        )
    return WordVectors(words, vectors, name, set(composed))


def open_source(source: str | Path) -> tuple[str, Iterable[Entry], EncoderTable | None]:
    """The source's public name, its entries, and its table of pieces if it is an encoder."""
    path = Path(source).expanduser()
    if source and path.is_dir():
        if model := find_spacy_model(path):
            return spacy_model_name(model), read_spacy_vectors(model), None
        name, encoder = path.resolve().name, EncoderTable(str(path))
    elif path.is_file() or find_archive(path):
        return path.name, read_vector_file(path), None
    elif isinstance(source, str) and _is_hub_id(source):
        name, encoder = source, EncoderTable(source)
    else:
        raise InputError(
            f"No such file or folder: {source}. Give a vector file, a spaCy model or an encoder's Hub id."
        )
    return name, encoder.entries(), encoder


def _is_hub_id(source: str) -> bool:
    """Tell an id from a mistyped path without waiting for the network."""
    path = Path(source)
    looks_local = path.suffix.lower() in _FILE_SUFFIXES or ("/" in source and path.parent.is_dir())
    return source == DEFAULT_VECTORS or (bool(_HUB_ID.fullmatch(source)) and not looks_local)


def _select(
    entries: Iterable[Entry],
    max_words: int | None,
    needed: set[str],
    normalize: Callable[[str], str | None] | None,
) -> dict[str, np.ndarray]:
    """A word ranks at its first entry, and takes the vector of its first exact spelling if it has one."""
    kept: dict[str, np.ndarray] = {}
    inexact: set[str] = set()
    for entry, read_vector in entries:
        word = normalize(entry) if normalize else entry
        if not word:
            continue
        if word in kept:
            if entry == word and word in inexact:
                kept[word] = read_vector()
                inexact.remove(word)
        elif max_words is None or len(kept) < max_words or word in needed:
            kept[word] = read_vector()
            if entry != word:
                inexact.add(word)
    return kept
