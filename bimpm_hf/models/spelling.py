"""What follows from a word's bytes alone. Stored models depend on every constant here."""

import torch
from torch import Tensor

from .parsing import Letters

PRIME = 2**31 - 1


def scramble(numbers: Tensor) -> Tensor:
    """A fixed pseudo-random number below `PRIME` for each."""
    numbers = (numbers * 1_103_515_245 + 12_345) % PRIME
    for offset in (362_436_069, 521_288_629):
        numbers = (numbers * numbers + offset) % PRIME
    return numbers


def hash_words(letters: Letters) -> Tensor:
    """(words,): a number below `PRIME` for each."""
    terms = scramble(256 * letters.places + letters.values)
    return terms.new_zeros(letters.count).scatter_add(0, letters.owners, terms) % PRIME


def random_vectors(hashes: Tensor, size: int, norm: float) -> Tensor:
    """(words, size): a random-looking vector of about that norm for each hash."""
    uniform = (hashes[:, None] * scramble(torch.arange(size, device=hashes.device)) % PRIME).float() / PRIME
    return (2 * uniform - 1) * (norm * (3 / size) ** 0.5)
