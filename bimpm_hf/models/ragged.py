"""Sentences of different lengths, stored end to end, so that padding neither costs nor counts."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .grouping import group_by_length


def take(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, several times faster, above all in the backward pass."""
    if torch.compiler.is_exporting():  # one operator in place of five
        shape = (*rows.shape, *table.shape[1:])
        return torch.onnx.ops.symbolic("Gather", (table, rows), dtype=table.dtype, shape=shape)
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])


def precise(values: Tensor) -> Tensor:
    """Cosines and losses need float32 at least."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def where_true(mask: Tensor) -> Tensor:
    places = mask.flatten().nonzero()[:, 0]
    torch._check(places.shape[0] < 2**40)  # the ONNX exporter overflows on a size with no bound
    return places


@dataclass
class Spans:
    """Where sentences lie in a flat list of words. None is empty."""

    starts: Tensor  # (sentences,)
    lengths: Tensor  # (sentences,)

    @classmethod
    def end_to_end(cls, lengths: Tensor) -> "Spans":
        return cls(lengths.cumsum(0) - lengths, lengths)

    def __getitem__(self, which: Tensor | slice) -> "Spans":
        return Spans(self.starts[which], self.lengths[which])

    def halves(self) -> tuple["Spans", "Spans"]:
        """The first and the second sentences of a batch of pairs."""
        starts, lengths = self.starts.view(2, -1), self.lengths.view(2, -1)
        return Spans(starts[0], lengths[0]), Spans(starts[1], lengths[1])

    def mean(self, padded: Tensor) -> Tensor:
        """Of (sentences, longest, width) over each sentence's words."""
        return (padded * self.mask[..., None]).sum(1) / self.lengths[:, None]

    @cached_property
    def ends(self) -> Tensor:
        """(sentences,): the position of each last word."""
        return self.starts + self.lengths - 1

    @cached_property
    def steps(self) -> Tensor:
        longest = self.lengths.max().item()
        torch._check(longest > 0)
        return torch.arange(longest, device=self.lengths.device)

    @cached_property
    def mask(self) -> Tensor:
        """(sentences, longest): true at words, false at padding."""
        return self.steps < self.lengths[:, None]

    @cached_property
    def places(self) -> Tensor:
        """(sentences, longest): each word's place in its sentence, padded by repeating the last."""
        return torch.minimum(self.steps, self.lengths[:, None] - 1)

    @cached_property
    def positions(self) -> Tensor:
        """(sentences, longest), padded by repeating the last word. No maximum over words needs a mask."""
        return self.starts[:, None] + self.places


@dataclass
class Ragged:
    """Sentences of vectors. Word `i` is `table[rows[i]]`, so repeated words can share their work."""

    table: Tensor  # (distinct, width)
    rows: Tensor  # (words,), or (words, parts) where a word joins several rows
    spans: Spans

    @classmethod
    def from_padded(cls, padded: list[Tensor], spans: list[Spans]) -> "Ragged":
        """Join batches of shape (sentences, longest, width)."""
        return cls(
            torch.cat([batch.flatten(0, 1) for batch in padded]),
            where_true(torch.cat([span.mask.flatten() for span in spans])),
            Spans.end_to_end(torch.cat([span.lengths for span in spans])),
        )

    @classmethod
    def from_words(cls, vectors: Tensor, spans: Spans) -> "Ragged":
        return cls(vectors, torch.arange(vectors.shape[0], device=vectors.device), spans)

    def words(self) -> Tensor:
        """(words, width)"""
        return take(self.table, self.rows).flatten(1)

    def padded(self, spans: Spans) -> Tensor:
        """(sentences, longest, width)"""
        return take(self.table, take(self.rows, spans.positions)).flatten(2)


def similar_lengths(sides: list[Spans], max_words: int, max_padding: int) -> list[Tensor]:
    """The groups in which to run sentences, or pairs of them. The limits are a CPU's; a GPU takes more."""
    lengths = torch.stack([spans.lengths for spans in sides], dim=1)
    counts = lengths.cpu().numpy()
    if not lengths.is_cpu:
        # Matching's memory grows with the words times the longest sentence. This keeps it under 2 GB.
        max_words *= min(max(2048 // int(counts.max()), 1), 32)
        max_padding = max_words // 2  # it costs less than starting another group's kernels
    groups = group_by_length(counts, max_words, max_padding)
    return [torch.from_numpy(rows).to(lengths.device) for rows in groups]
