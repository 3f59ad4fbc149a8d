"""Word vectors from any source, cut down to the words that a model needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import is_hub_id
from ..hub import LOCAL_FILE, LOCAL_MODEL
from .encoders import EncoderTable
from .files import Entry, find_archive, read_vector_file
from .spacy import find_spacy_model, read_spacy_vectors

DEFAULT_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True, eq=False)
class WordVectors:
    """Distinct words, most frequent first, and a float32 row of `vectors` for each."""

    words: list[str] = field(repr=False)
    vectors: np.ndarray
    name: str  # safe to publish: a Hub id, or no name at all
    composed: set[str] = field(default_factory=set, repr=False)  # words built from an encoder's pieces


@dataclass(frozen=True)
class VectorSource:
    """Vectors that have been found, to be read once."""

    location: str
    name: str
    entries: Iterator[Entry]
    encoder: EncoderTable | None = None


def load_vectors(
    source: str | Path | VectorSource,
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
        raise InputError(f"Expected `max_words=` to be 0 or more, or None for all, but got {max_words}.")
    found = source if isinstance(source, VectorSource) else open_vectors(source)
    needed = set(needed)
    listed = _select(found.entries, max_words, needed, normalize)
    composed = found.encoder.compose(sorted(needed - listed.keys())) if found.encoder else {}
    kept = listed | composed
    if not kept:
        raise InputError(f"Found no usable word in the vectors {found.location}; choose other `vectors=`.")
    words, vectors = list(kept), np.array(list(kept.values()), dtype=np.float32)
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        raise InputError(
            f"Expected finite numbers in {found.location}, but the vector of {words[finite.argmin()]!r} "
            "holds NaN or infinity; remove that entry or choose other `vectors=`."
        )
    return WordVectors(words, vectors, found.name, set(composed))


def open_vectors(source: str | Path) -> VectorSource:
    """Fails on a wrong name or an unusable encoder, and leaves the long reading to `load_vectors`."""
    path = Path(source).expanduser()
    if source == DEFAULT_VECTORS or is_hub_id(source):
        name, location = str(source), str(source)
    elif source and path.is_dir():
        name, location = LOCAL_MODEL, str(path)
        if model := find_spacy_model(path):
            return VectorSource(location, name, read_spacy_vectors(model))
    elif path.is_file() or find_archive(path):
        return VectorSource(str(path), LOCAL_FILE, read_vector_file(path))
    else:
        raise InputError(
            f"No such file or folder: {source}. Give `vectors=` a file, a spaCy model or an encoder's Hub id."
        )
    encoder = EncoderTable(location)
    return VectorSource(location, name, encoder.entries(), encoder)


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
