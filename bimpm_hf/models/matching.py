"""Layer 3: multi-perspective matching, section 3.2 of the paper.

The paper's matching function is f(a, b; W)[k] = cos(W[k] ∘ a, W[k] ∘ b). That equals
(a ∘ b) · W[k]² / sqrt((a² · W[k]²) (b² · W[k]²)), so for all perspectives each term is one matrix product.

Every tensor starts with the two LSTM directions. `w` is W², (2, perspectives, hidden). `alpha` is the cosine
of each word with each, (2, batch, p's words, q's words). Results are (2, batch, words, perspectives).
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .configuration_bimpm import BiMPMConfig
from .ragged import precise, take

TINY = 1e-12  # a squared norm below this counts as zero


class Sentence(NamedTuple):
    """A batch of sentences as one strategy sees it, padded by repeating each one's last word."""

    states: Tensor  # (2, batch, words, hidden)
    inverse_norms: Tensor  # (2, batch, words, perspectives): 1 / |W[k] ∘ state|
    mask: Tensor  # (batch, words)


def full(p: Sentence, q: Sentence, w: Tensor, alpha: Tensor) -> Tensor:
    """Each word against the other sentence's final state."""
    final, inverse_norms = (
        torch.cat([part[:1, :, -1:], part[1:, :, :1]]) for part in (q.states, q.inverse_norms)
    )
    return weigh(p.states * final, w) * p.inverse_norms * inverse_norms


def max_pooling(p: Sentence, q: Sentence, w: Tensor) -> tuple[Tensor, Tensor]:
    """Each word against every word of the other, keeping each perspective's maximum; for both sentences."""
    weighted = p.states[:, :, :, None] * w[:, None, None]  # (2, batch, p's words, perspectives, hidden)
    dots = (q.states @ weighted.flatten(2, 3).mT).unflatten(
        3, (-1, w.shape[1])
    )  # (2, batch, q's, p's, perspectives)
    # A word's own norm does not change which partner is best, so it can wait.
    best_of_p = largest(dots * q.inverse_norms[:, :, :, None], dim=2)
    best_of_q = largest(dots * p.inverse_norms[:, :, None], dim=3)
    return best_of_p * p.inverse_norms, best_of_q * q.inverse_norms


def attentive(p: Sentence, q: Sentence, w: Tensor, alpha: Tensor) -> Tensor:
    """Each word against the other's words, weighted by alpha. A cosine has no use for the paper's divisor."""
    return cosine(p, (alpha * q.mask[:, None]) @ q.states, w)


def max_attentive(p: Sentence, q: Sentence, w: Tensor, alpha: Tensor) -> Tensor:
    """Each word against the other's most similar word."""
    sentences = torch.arange(2 * alpha.shape[1], device=alpha.device).view(2, -1, 1)
    best = sentences * alpha.shape[3] + alpha.max(3).indices
    states, inverse_norms = (take(part.flatten(0, 2), best) for part in (q.states, q.inverse_norms))
    return weigh(p.states * states, w) * p.inverse_norms * inverse_norms


def elementwise_max_attentive(p: Sentence, q: Sentence, w: Tensor, alpha: Tensor) -> Tensor:
    """What other ports compute in place of `max_attentive`."""
    return cosine(p, (alpha[..., None] * q.states[:, :, None]).amax(3), w)


def cosine(p: Sentence, partners: Tensor, w: Tensor) -> Tensor:
    return weigh(p.states * partners, w) * p.inverse_norms * inverse_root(weigh(partners * partners, w))


def weigh(values: Tensor, w: Tensor) -> Tensor:
    return (values.flatten(1, 2) @ w.mT).view(*values.shape[:3], w.shape[1])


def largest(values: Tensor, dim: int) -> Tensor:
    """`amax` is the faster forwards, but its backward pass keeps all of `values`."""
    return values.max(dim).values if values.requires_grad else values.amax(dim)


def inverse_root(squared_norms: Tensor) -> Tensor:
    return squared_norms.clamp(min=TINY).rsqrt()


def plain_cosines(p: Tensor, q: Tensor) -> Tensor:
    """Every word of `p` with every word of `q`."""
    p_scale, q_scale = (inverse_root((side * side).sum(-1, keepdim=True)) for side in (p, q))
    return (p @ q.mT) * p_scale * q_scale.mT


class Matching(nn.Module):
    def __init__(self, config: BiMPMConfig) -> None:
        super().__init__()
        by_word = config.max_attentive_mode == "word"
        self.one_sided = {
            "full": full,
            "attentive": attentive,
            "max_attentive": max_attentive if by_word else elementwise_max_attentive,
        }
        self.num_perspectives = config.num_perspectives
        self.output_size = 2 * len(config.strategies) * config.num_perspectives
        shape = (2, config.num_perspectives, config.hidden_size)
        self.weights = nn.ParameterDict(
            [(name, nn.Parameter(torch.empty(shape))) for name in config.strategies]
        )

    def forward(self, first: Tensor, second: Tensor, first_mask: Tensor, second_mask: Tensor) -> list[Tensor]:
        """From states (batch, words, 2 * hidden) to both sides' vectors (batch, words, output_size)."""
        squared = [precise(weights).square() for weights in self.weights.values()]
        # One product gives every strategy's norms, and through a row of ones the plain norm.
        stacked = torch.cat([*squared, torch.ones_like(squared[0][:, :1])], dim=1)
        (*ps, plain_p), (*qs, plain_q) = (
            self.views(first, first_mask, stacked),
            self.views(second, second_mask, stacked),
        )
        alpha = (plain_p.states @ plain_q.states.mT) * plain_p.inverse_norms * plain_q.inverse_norms.mT

        found = []
        for name, p, q, w in zip(self.weights, ps, qs, squared, strict=True):
            if name in self.one_sided:
                found.append((self.one_sided[name](p, q, w, alpha), self.one_sided[name](q, p, w, alpha.mT)))
            elif torch.compiler.is_exporting() or first.shape[1] <= second.shape[1]:
                found.append(max_pooling(p, q, w))
            else:  # its first argument is repeated for each perspective, so should be the shorter
                found.append(max_pooling(q, p, w)[::-1])
        return [torch.cat(side, dim=3).permute(1, 2, 0, 3).flatten(2) for side in zip(*found, strict=True)]

    def views(self, states: Tensor, mask: Tensor, stacked: Tensor) -> list[Sentence]:
        states = precise(states).unflatten(2, (2, -1)).permute(2, 0, 1, 3).contiguous()
        inverse_norms = inverse_root(weigh(states * states, stacked))
        return [Sentence(states, part, mask) for part in inverse_norms.split(self.num_perspectives, dim=3)]
