"""What follows from a word's bytes alone. Stored models depend on every constant here."""

import torch
from torch import Tensor, nn

from .parsing import Letters
from .ragged import take, where_true

PRIME = 2**31 - 1
EDGE = 256  # stands before a word's first byte and after its last
CODE_LENGTH = 10  # bytes, from which a word with a digit is wholly like a code


def scramble(numbers: Tensor) -> Tensor:
    """A fixed pseudo-random number below `PRIME` for each."""
    numbers = (numbers * 1_103_515_245 + 12_345) % PRIME
    for offset in (362_436_069, 521_288_629):
        numbers = (numbers * numbers + offset) % PRIME
    return numbers


def hash_words(letters: Letters) -> Tensor:
    """(words,): a number below `PRIME` for each."""
    return letters.sum(scramble(256 * letters.places + letters.values)) % PRIME


def random_vectors(hashes: Tensor, size: int, norm: float) -> Tensor:
    """(words, size): a random-looking vector of about that norm for each hash."""
    uniform = (hashes[:, None] * scramble(torch.arange(size, device=hashes.device)) % PRIME).float() / PRIME
    return (2 * uniform - 1) * (norm * (3 / size) ** 0.5)


def ngram_counts(letters: Letters, size: int) -> Tensor:
    """(words, size): each bigram and trigram of a word's bytes adds 1 or -1 to a column, both by a hash.

    So the dot product of two rows is about the number of n-grams that they share. The - and / of a code are
    skipped, so that it equals its variants.
    """
    is_joint = (letters.places > 0) & ((letters.values == ord("-")) | (letters.values == ord("/")))
    kept = where_true(~is_joint)
    values, owners = take(letters.values, kept), take(letters.owners, kept)
    near_values, near_owners = (nn.functional.pad(each, (1, 1), value=-1) for each in (values, owners))
    before = near_values[:-2].where(near_owners[:-2] == owners, EDGE)
    after = near_values[2:].where(near_owners[2:] == owners, EDGE)

    # Each byte ends a bigram and centres a trigram. A word's last byte also begins a bigram.
    bigrams = 512 * before + values
    hashes = scramble(torch.stack([bigrams, 512 * (bigrams + 2**18) + after, 512 * values + EDGE]))
    present = nn.functional.pad((after == EDGE)[None].long(), (0, 0, 2, 0), value=1)
    signs = (present * (hashes // size % 2 * 2 - 1)).flatten().float()
    cells = (owners * size + hashes % size).flatten()
    return signs.new_zeros(letters.count * size).scatter_add(0, cells, signs).view(letters.count, size)


def code_lengths(letters: Letters) -> Tensor:
    """(words,): for a word with a digit, its length up to `CODE_LENGTH`; 0 for any other."""
    digits = letters.sum(((letters.values >= ord("0")) & (letters.values <= ord("9"))).long())
    lengths = letters.sum(torch.ones_like(letters.values))
    return (digits > 0) * lengths.clamp(max=CODE_LENGTH)
