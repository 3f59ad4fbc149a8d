"""The vectors in a spaCy model's folder, read without spaCy."""

import json
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgpack
import numpy as np

from ..errors import InputError
from .files import Entry

# spaCy keys its own labels by their place in spacy/symbols.pxd instead of a hash, and leaves them out of
# strings.json. Some are everyday words ("number", "agent", "root"). These are the runs, by first id.
_SYMBOL_RUNS = {
    64: "ID ORTH LOWER NORM SHAPE PREFIX SUFFIX LENGTH CLUSTER LEMMA POS TAG DEP ENT_IOB ENT_TYPE HEAD "
    "SENT_START SPACY PROB LANG ADJ ADP ADV AUX CONJ CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ "
    "SYM VERB X EOL SPACE",
    380: "PERSON NORP FACILITY ORG GPE LOC PRODUCT EVENT WORK_OF_ART LANGUAGE LAW DATE TIME PERCENT MONEY "
    "QUANTITY ORDINAL CARDINAL acomp advcl advmod agent amod appos attr aux auxpass cc ccomp complm conj "
    "cop csubj csubjpass dep det dobj expl hmod hyph infmod intj iobj mark meta neg nmod nn npadvmod nsubj "
    "nsubjpass num number oprd obj obl parataxis partmod pcomp pobj poss possessive preconj prep prt punct "
    "quantmod relcl rcmod root xcomp acl ENT_KB_ID MORPH ENT_ID IDX _",
}
_SYMBOLS = {key: name for first, run in _SYMBOL_RUNS.items() for key, name in enumerate(run.split(), first)}


def find_spacy_model(folder: Path) -> Path | None:
    """The model that `folder` is, or holds as an installed package does."""
    candidates = [folder, *sorted(folder.glob(f"{folder.resolve().name}-*"))]
    return next((model for model in candidates if (model / "vocab" / "strings.json").is_file()), None)


def read_spacy_vectors(model: Path) -> Iterator[Entry]:
    """Every entry in the order of the keys, which is by frequency. The table's rows are in no order."""
    try:
        table = np.asarray(np.load(model / "vocab" / "vectors", mmap_mode="r", allow_pickle=False))
        rows = msgpack.unpackb((model / "vocab" / "key2row").read_bytes(), strict_map_key=False)
        strings = json.loads((model / "vocab" / "strings.json").read_bytes())
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read the vectors of {model} ({error}); install the model again.") from error
    if not rows:
        raise InputError(
            f"The spaCy model {model} lists no word vectors, as small, transformer and floret models do not; "
            "use one such as en_core_web_lg."
        )
    spellings = {_murmur_hash(string.encode(errors="replace")): string for string in strings} | _SYMBOLS
    for key, row in rows.items():
        if key in spellings:
            yield spellings[key], partial(table.__getitem__, row)


def _murmur_hash(data: bytes) -> int:
    """spaCy's key for a string: MurmurHash64A, seed 1. (The murmurhash package has it for Cython only.)"""
    factor, mask = 0xC6A4A7935BD1E995, 0xFFFFFFFFFFFFFFFF
    state = 1 ^ (len(data) * factor & mask)
    blocks, tail = divmod(len(data), 8)
    for block in struct.unpack_from(f"<{blocks}Q", data):
        block = block * factor & mask
        state = (state ^ (block ^ block >> 47) * factor) * factor & mask
    if tail:
        state = (state ^ int.from_bytes(data[-tail:], "little")) * factor & mask
    state = (state ^ state >> 47) * factor & mask
    return state ^ state >> 47
