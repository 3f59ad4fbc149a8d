"""Whether a checkpoint suits this release, and a tokenizer its weights. Needs no torch."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from tokenizers import Tokenizer

FORMAT_VERSION = 2  # the newest that this release reads


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This checkpoint has format {version}, and this release reads up to format {FORMAT_VERSION}; "
            "upgrade bimpm-hf."
        )


def fingerprint(tokens: Iterable[str]) -> str:
    """Of a vocabulary's tokens, in the order of their ids."""
    return hashlib.sha256(json.dumps(list(tokens)).encode()).hexdigest()[:16]


def base_vocabulary(tokenizer: Tokenizer) -> list[str]:
    """The tokens in the order of their ids, without those of `add_tokens`."""
    ids = tokenizer.get_vocab(with_added_tokens=False)
    return sorted(ids, key=ids.__getitem__)


def check_tokenizer(config: Mapping[str, Any], tokenizer: Tokenizer, source: object) -> str:
    """Refuse a tokenizer that was made for other weights than `config`'s. Returns its fingerprint."""
    tokens = base_vocabulary(tokenizer)
    found = fingerprint(tokens)
    if config.get("vocabulary_fingerprint") not in (found, None) or len(tokens) > config["vocab_size"]:
        raise ValueError(
            f"The tokenizer in {source} belongs to other weights, so every score would be wrong; "
            "save or push the model's own tokenizer there too."
        )
    return found
