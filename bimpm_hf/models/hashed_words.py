"""What training teaches about single words, kept by their hashes, so that a checkpoint lists none of them."""

import math

import torch
from torch import Tensor, nn

from .ragged import take
from .spelling import scramble

COUNTERS = 2**14  # few enough that many words share each
MIN_TEXTS = 5  # a word in fewer texts is not counted


class HashedWords(nn.Module):
    """How common each word is, and a trained offset for the common ones. Both start at zero."""

    def __init__(self, rows: int, word_size: int) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.zeros(rows, word_size))
        self.counters = nn.Buffer(torch.zeros(COUNTERS, dtype=torch.uint8))

    def forward(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's offset, and its commonness: from 0 for a rare word to 1 for one in every text."""
        commonness = take(self.counters, counters_of(keys)).to(self.offsets.dtype).amin(0) / 255
        # A rare word's offset would only memorise the few pairs that it is in.
        offsets = take(self.offsets, scramble(keys) % len(self.offsets)) * commonness[:, None]
        return offsets, commonness

    @torch.no_grad()
    def count(self, keys: Tensor, texts: Tensor, total: int) -> None:
        """Note that each word is in so many of `total` texts. A counter keeps the highest level it meets."""
        levels = 255 * (texts / 2).log() / math.log(max(total, MIN_TEXTS) / 2)
        levels = levels.where(texts >= MIN_TEXTS, 0).round().to(torch.uint8)
        counted = self.counters.cpu().scatter_reduce(0, counters_of(keys).flatten(), levels.repeat(2), "amax")
        self.counters.copy_(counted)


def counters_of(keys: Tensor) -> Tensor:
    """(2, words). A rare word seems common only if it shares both its counters with common ones."""
    hashes = scramble(keys + 1)
    return torch.stack([hashes, hashes // COUNTERS]) % COUNTERS
