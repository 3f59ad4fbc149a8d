"""Training batches of similar lengths, drawn afresh for each epoch."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from ..runtime.sentences import Sentences, Tally, pad_pairs, read_pairs

STRIPS = 6  # rows are sorted only within pools of STRIPS² batches, to keep the order random
CELLS_A_PAIR = 128 * 128  # a pair with more word-by-word cells counts as several, which bounds memory


class Batches(torch.utils.data.Dataset):
    """Each item is a whole batch. Rows with the same value in a `group` column stay next to each other.

    Args:
        places: (pairs, 2), the number of each pair's sentences in `sentences`.
        columns: Arrays with a value a pair, passed on in each batch under their names.
    """

    def __init__(
        self,
        sentences: Sentences,
        places: np.ndarray,
        columns: dict[str, np.ndarray],
        batch_size: int,
        max_length: int,
        seed: int,
    ) -> None:
        self.sentences, self.places, self.columns = sentences, places, columns
        self.pairs, self.batch_size, self.seed = len(places), batch_size, seed
        self.units = np.unique(columns.get("group", np.arange(len(places))), return_inverse=True)[1]
        lengths = sentences.word_counts.clip(max=max_length)[places]
        self.weights = (lengths.prod(axis=1) // CELLS_A_PAIR).clip(1, batch_size)
        self.unit_sizes = np.bincount(self.units)
        self.unit_lengths = [np.bincount(self.units, side) / self.unit_sizes for side in lengths.T]
        self.shuffle(epoch=0)

    @classmethod
    def read(
        cls,
        tokenizer: Any,
        pairs: Iterable[tuple[str, str]],
        columns: dict[str, np.ndarray | None],
        batch_size: int,
        config: Any,
        seed: int,
        warn: bool = True,
    ) -> Batches:
        tally = Tally.of(config)
        sentences, places = read_pairs(tokenizer.backend_tokenizer, pairs, tally)
        if warn:
            tally.warn_of_cuts()
        # Not every device has float64.
        given = {
            name: values.astype(np.float32) if values.dtype == np.float64 else values
            for name, values in columns.items()
            if values is not None
        }
        return cls(sentences, places, given, batch_size, config.max_sentence_length, seed)

    def shuffle(self, epoch: int) -> None:
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.unit_sizes))
        # Sort each pool by the first sentence's length, then each strip of it by the second's.
        for lengths, batches_a_run in zip(self.unit_lengths, (STRIPS**2, STRIPS), strict=True):
            runs = (self.unit_sizes[order].cumsum() - 1) // (batches_a_run * self.batch_size)
            order = order[np.lexsort((lengths[order] * (-1) ** runs, runs))]  # up, then down: no jump between
        rows = np.lexsort((random.random(len(self.units)), order.argsort()[self.units]))

        # Cuts at equal weights give every epoch the same number of batches, as `Trainer` needs.
        total = self.weights.sum()
        count = max(int((total - self.weights.max()) // self.batch_size) + 1, 1)
        before = self.weights[rows].cumsum() - self.weights[rows]
        batches = np.split(rows, np.searchsorted(before, np.arange(1, count) * self.batch_size))
        self.batches = [batches[index] for index in random.permutation(count)]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        rows = self.batches[index]
        input_ids = pad_pairs(self.sentences, self.places[rows, 0], self.sentences, self.places[rows, 1])
        batch = {"input_ids": input_ids} | {name: values[rows] for name, values in self.columns.items()}
        return {name: torch.from_numpy(values) for name, values in batch.items()}


class Redrawn(torch.utils.data.Dataset):
    """Other pairs for each epoch. `Trainer` needs one number of batches, so a few may be left or repeated."""

    def __init__(self, draw: Callable[[int], Batches]) -> None:
        self.draw, self.batches = draw, draw(0)
        self.pairs, self.count = self.batches.pairs, len(self.batches)

    def shuffle(self, epoch: int) -> None:
        self.batches = self.draw(epoch)
        self.batches.shuffle(epoch)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        return self.batches[range(self.count)[index] % len(self.batches)]
