"""Cosines as matrix products, which is what makes matching fast.

cos(W[k] ∘ a, W[k] ∘ b) = (a ∘ b) · W[k]² / (|W[k] ∘ a| |W[k] ∘ b|), and |W[k] ∘ a|² = a² · W[k]².
So for all perspectives k each term is one product with W², and a word's norms serve for all its partners.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .ragged import precise, take

TINY = 1e-12  # a squared norm below this counts as zero


class Vectors(NamedTuple):
    """A vector for each word of a batch of sentences, in both LSTM directions, with its norms under a W."""

    values: Tensor  # (2, batch, words, hidden)
    inverse_norms: Tensor  # (2, batch, words, perspectives): 1 / |W[k] ∘ value|

    def final(self) -> "Vectors":
        """Where each direction finishes: at the last word going forwards, and at the first going back."""
        return Vectors(*(torch.cat([part[:1, :, -1:], part[1:, :, :1]]) for part in self))

    def at(self, places: Tensor) -> "Vectors":
        """Each sentence's words at `places` (2, batch, any number)."""
        sentences = torch.arange(2 * places.shape[1], device=places.device).view(2, -1, 1)
        rows = sentences * self.values.shape[2] + places
        return Vectors(*(take(part.flatten(0, 2), rows) for part in self))


class Perspectives(NamedTuple):
    """One of the paper's matrices W for each direction."""

    squared: Tensor  # (2, perspectives, hidden)

    def dot(self, a: Tensor, b: Tensor) -> Tensor:
        """(W[k] ∘ a) · (W[k] ∘ b) for each word and its partner: (2, batch, words, perspectives)."""
        products = a * b
        return (products.flatten(1, 2) @ self.squared.mT).view(*products.shape[:3], self.squared.shape[1])

    def all_dots(self, a: Tensor, b: Tensor) -> Tensor:
        """`dot` for every word with every word: (2, batch, a's words, b's words, perspectives)."""
        # One side is repeated for each perspective, so that should be the shorter.
        if not torch.compiler.is_exporting() and a.shape[2] < b.shape[2]:
            return self.all_dots(b, a).transpose(2, 3)
        weighted = b[:, :, :, None] * self.squared[:, None, None]
        return (a @ weighted.flatten(2, 3).mT).unflatten(3, (-1, self.squared.shape[1]))

    def with_norms(self, values: Tensor) -> Vectors:
        return Vectors(values, inverse_root(self.dot(values, values)))


def with_all_norms(states: Tensor, matrices: list[Perspectives]) -> list[Vectors]:
    """`states` (batch, words, 2 * hidden) under each W and last under none, all from one product."""
    squared = [each.squared for each in matrices]
    stacked = Perspectives(torch.cat([*squared, torch.ones_like(squared[0][:, :1])], dim=1))
    by_direction = torch.stack(precise(states).chunk(2, dim=2))
    values, inverse_norms = stacked.with_norms(by_direction)
    return [Vectors(values, part) for part in inverse_norms.split(squared[0].shape[1], dim=3)]


def largest(values: Tensor, dim: int) -> Tensor:
    """`amax` is the faster forwards, but its backward pass keeps all of `values`."""
    return values.max(dim).values if values.requires_grad else values.amax(dim)


def inverse_root(squared_norms: Tensor) -> Tensor:
    return squared_norms.clamp(min=TINY).rsqrt()


def plain_cosines(p: Tensor, q: Tensor) -> Tensor:
    """Every word of `p` with every word of `q`."""
    p, q = precise(p), precise(q)
    p_scale, q_scale = (inverse_root((side * side).sum(-1, keepdim=True)) for side in (p, q))
    return (p @ q.mT) * p_scale * q_scale.mT
