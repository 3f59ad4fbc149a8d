"""Layer 3: multi-perspective matching, section 3.2 of the paper.

Each strategy matches the words of `p` against the sentence `q`, for a batch of pairs and both LSTM directions
at once, and gives (2, batch, p's words, perspectives). `alpha` is the plain cosine of each word of `p` with
each of `q`. Sentences are padded by repeating their last word, which changes no maximum.
"""

import torch
from torch import Tensor, nn

from .configuration_bimpm import BiMPMConfig
from .cosines import Perspectives, Vectors, largest, with_all_norms
from .ragged import precise


def f(a: Vectors, b: Vectors, W: Perspectives) -> Tensor:
    """The matching function: f(a, b; W)[k] = cos(W[k] ∘ a, W[k] ∘ b)."""
    return W.dot(a.values, b.values) * a.inverse_norms * b.inverse_norms


def full_matching(p: Vectors, q: Vectors, W: Perspectives, alpha: Tensor, q_mask: Tensor) -> Tensor:
    """Each word against the other sentence's final state."""
    return f(p, q.final(), W)


def maxpooling_matching(p: Vectors, q: Vectors, W: Perspectives) -> tuple[Tensor, Tensor]:
    """Each perspective's maximum of f over the other's words; for `p` and for `q`, which share the work."""
    dots = W.all_dots(q.values, p.values)  # (2, batch, q's words, p's words, perspectives)
    # A word's own norm does not change which partner is best, so it can wait.
    best_for_p = largest(dots * q.inverse_norms[:, :, :, None], dim=2)
    best_for_q = largest(dots * p.inverse_norms[:, :, None], dim=3)
    return best_for_p * p.inverse_norms, best_for_q * q.inverse_norms


def attentive_matching(p: Vectors, q: Vectors, W: Perspectives, alpha: Tensor, q_mask: Tensor) -> Tensor:
    """Each word against the other's words, weighted by alpha. A cosine has no use for the paper's divisor."""
    return f(p, W.with_norms((alpha * q_mask[:, None]) @ q.values), W)


def max_attentive_matching(p: Vectors, q: Vectors, W: Perspectives, alpha: Tensor, q_mask: Tensor) -> Tensor:
    """Each word against the other's most similar word."""
    return f(p, q.at(alpha.max(3).indices), W)


def elementwise_max_matching(
    p: Vectors, q: Vectors, W: Perspectives, alpha: Tensor, q_mask: Tensor
) -> Tensor:
    """What other ports compute in place of `max_attentive_matching`."""
    return f(p, W.with_norms((alpha[..., None] * q.values[:, :, None]).amax(3)), W)


class Matching(nn.Module):
    def __init__(self, config: BiMPMConfig) -> None:
        super().__init__()
        by_word = config.max_attentive_mode == "word"
        self.one_sided = {
            "full": full_matching,
            "attentive": attentive_matching,
            "max_attentive": max_attentive_matching if by_word else elementwise_max_matching,
        }
        self.output_size = 2 * len(config.strategies) * config.num_perspectives
        shape = (2, config.num_perspectives, config.hidden_size)
        self.weights = nn.ParameterDict(
            [(name, nn.Parameter(torch.empty(shape))) for name in config.strategies]
        )

    def forward(self, first: Tensor, second: Tensor, p_mask: Tensor, q_mask: Tensor) -> list[Tensor]:
        """From states (batch, words, 2 * hidden) to both sides' vectors (batch, words, output_size)."""
        matrices = [Perspectives(precise(weights).square()) for weights in self.weights.values()]
        *ps, plain_p = with_all_norms(first, matrices)
        *qs, plain_q = with_all_norms(second, matrices)
        alpha = (plain_p.values @ plain_q.values.mT) * plain_p.inverse_norms * plain_q.inverse_norms.mT

        found = []
        for name, p, q, W in zip(self.weights, ps, qs, matrices, strict=True):
            if strategy := self.one_sided.get(name):
                found.append((strategy(p, q, W, alpha, q_mask), strategy(q, p, W, alpha.mT, p_mask)))
            else:
                found.append(maxpooling_matching(p, q, W))
        return [torch.cat(side, dim=3).permute(1, 2, 0, 3).flatten(2) for side in zip(*found, strict=True)]
