"""Word vectors from the input embedding table of a pretrained encoder."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from ..hub import asking_hub
from .files import Entry

_TABLE_NAME = re.compile(r"(^|\.)(word_embeddings?|tok_embeddings|embed_tokens|wte|shared)\.weight$")


class EncoderTable:
    """An encoder's pieces and their vectors. Runs no code of the encoder's and opens no pickle."""

    def __init__(self, source: str) -> None:
        from transformers import AutoTokenizer  # slow to import, and only encoders need it

        failure = f"No spaCy model or usable encoder in the folder {source}"
        if not Path(source).is_dir():
            failure = f"There is no file or folder {source}, and the Hub gave no encoder for `vectors=`"
        with asking_hub(failure):
            self.table = _read_table(source)
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self.tokenizer = tokenizer.backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        ids = [index for index in sorted(self.tokenizer.get_vocab().values()) if index < len(self.table)]
        texts = self.tokenizer.decode_batch([[index] for index in ids], skip_special_tokens=False)
        special = set(tokenizer.all_special_ids)
        self.spellings = {i: text.strip() for i, text in zip(ids, texts, strict=True) if i not in special}

    def entries(self) -> Iterator[Entry]:
        """The pieces that are a word by themselves, in the vocabulary's order."""
        splits = self._split(self.spellings.values())
        for (index, spelling), pieces in zip(self.spellings.items(), splits, strict=True):
            is_part_of_a_character = "\N{REPLACEMENT CHARACTER}" in spelling
            if (pieces == [index] or _needs_no_space(spelling)) and not is_part_of_a_character:
                yield spelling, partial(self.table.__getitem__, index)

    def compose(self, words: list[str]) -> dict[str, np.ndarray]:
        """The mean of each word's pieces, for the words with no unknown piece."""
        return {
            word: self.table[pieces].mean(axis=0)
            for word, pieces in zip(words, self._split(words), strict=True)
            if pieces and all(index in self.spellings for index in pieces)
        }

    def _split(self, words: Iterable[str]) -> list[list[int]]:
        """Each word's pieces as in the middle of a sentence, less any piece that is only the space."""
        encodings = self.tokenizer.encode_batch_fast([f" {word}" for word in words], add_special_tokens=False)
        return [[i for i in encoding.ids if self.spellings.get(i) != ""] for encoding in encodings]


def _needs_no_space(spelling: str) -> bool:
    """Punctuation, symbols and Han characters are words even when joined to their neighbour."""
    return len(spelling) == 1 and (
        unicodedata.category(spelling)[0] in "PS" or unicodedata.name(spelling, "").startswith("CJK")
    )


def _read_table(source: str) -> np.ndarray:
    weights = _find(source, "model.safetensors")
    if not weights and (index := _find(source, "model.safetensors.index.json")):
        shards = json.loads(index.read_bytes())["weight_map"]
        weights = _find(source, shards[_table_name(shards)])
    if not weights:
        raise ValueError("it has no model.safetensors (pickled weights are never loaded).")
    with safe_open(weights, "pt") as tensors:  # NumPy has no bfloat16
        return tensors.get_tensor(_table_name(tensors.keys())).float().numpy()


def _find(source: str, name: str) -> Path | None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    try:
        path = Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))
    except RemoteEntryNotFoundError:
        return None
    except LocalEntryNotFoundError:  # offline; the cache also remembers which files the Hub does not have
        if try_to_load_from_cache(source, name) is None:
            raise
        return None
    return path if path.is_file() else None


def _table_name(names: Iterable[str]) -> str:
    for name in names:
        if _TABLE_NAME.search(name):
            return name
    raise ValueError("its weights hold no table of word embeddings.")
