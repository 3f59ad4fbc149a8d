"""Typing errors, made in training so that the model learns to read past them."""

from dataclasses import replace

import torch
from torch import Tensor

from .parsing import Letters, Parsed
from .ragged import take, where_true

MIN_LETTERS = 5  # in a shorter word, a slip too often makes another word


def with_typos(parsed: Parsed, spellings: Tensor, rate: float) -> Parsed:
    """Misspell a share of the longer words of plain letters. `spellings` has the bytes of each id."""
    drawn = where_true(torch.rand(len(parsed.ids), device=spellings.device) < rate)
    unknown = take(parsed.letters.padded(spellings.shape[1]), take(parsed.unknown, drawn))
    spelled = take(spellings, take(parsed.ids, drawn)) + unknown  # one of the two is blank
    lengths = (spelled != 0).sum(1)
    plain = ((spelled >= ord("a")) & (spelled <= ord("z"))).sum(1) == lengths
    chosen = where_true(plain & (lengths >= MIN_LETTERS) & (lengths < spellings.shape[1]))

    typos = Letters.from_padded(misspell(take(spelled, chosen)))
    numbers = parsed.letters.count + torch.arange(typos.count, device=spellings.device)
    return replace(
        parsed,
        unknown=parsed.unknown.scatter(0, take(drawn, chosen), numbers),
        letters=parsed.letters + typos,
    )


def misspell(spelled: Tensor) -> Tensor:
    """Drop, double or swap a letter after the first, in each row of bytes. Each row ends in a zero."""
    count, width = spelled.shape
    lengths, places = (spelled != 0).sum(1, keepdim=True), torch.arange(width, device=spelled.device)
    at = 1 + (torch.rand(count, 1, device=spelled.device) * (lengths - 2)).long()
    dropped = (places + (places >= at).long()).clamp(max=width - 1)
    doubled = places - (places > at).long()
    swapped = places + (places == at).long() - (places == at + 1).long()
    kind = torch.randint(3, (count, 1), device=spelled.device)
    return spelled.gather(1, torch.where(kind == 0, dropped, torch.where(kind == 1, doubled, swapped)))
