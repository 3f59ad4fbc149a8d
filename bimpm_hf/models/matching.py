"""Layer 3: multi-perspective matching, section 3.2 of the paper.

Sentences `p` and `q` are (2, batch, words, hidden), one for each LSTM direction, and padded by repeating
their last word. `w` is (2, perspectives, hidden) and holds the paper's W squared, because
cos(W∘a, W∘b) = (a∘b)·W² / sqrt((a²·W²)(b²·W²)): each term is then one matrix product.
`alpha` is (2, batch, p's words, q's words), the cosine of each word with each.
"""

import torch
from torch import Tensor, nn

from .configuration_bimpm import BiMPMConfig
from .ragged import take

TINY = 1e-12  # a squared norm below this counts as zero


def full(p: Tensor, q: Tensor, w: Tensor) -> Tensor:
    """Each word against the other sentence's final state."""
    return cosine(p, torch.stack([q[0, :, -1:], q[1, :, :1]]), w)


def max_pooling(p: Tensor, q: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    """Each word against every word of the other, keeping each perspective's maximum. Serves both sentences."""
    weighted = p[:, :, :, None] * w[:, None, None]  # (2, batch, p's words, perspectives, hidden)
    dots = (q @ weighted.flatten(2, 3).mT).unflatten(3, (-1, w.shape[1]))  # (2, batch, q's, p's, perspectives)
    scores = dots * inverse_norm(p, w)[:, :, None] * inverse_norm(q, w)[:, :, :, None]
    return scores.amax(2), scores.amax(3)


def attentive(p: Tensor, q: Tensor, w: Tensor, alpha: Tensor, q_mask: Tensor) -> Tensor:
    """Each word against the other's words, weighted by alpha. A cosine has no use for the paper's divisor."""
    return cosine(p, (alpha * q_mask[:, None]) @ q, w)


def max_attentive(p: Tensor, q: Tensor, w: Tensor, alpha: Tensor, elementwise: bool) -> Tensor:
    """Each word against the other's most similar word."""
    if elementwise:
        return cosine(p, (alpha[..., None] * q[:, :, None]).amax(3), w)
    sentences = torch.arange(2 * q.shape[1], device=q.device).view(2, -1, 1)
    return cosine(p, take(q.flatten(0, 2), sentences * q.shape[2] + alpha.max(3).indices), w)


def cosine(a: Tensor, b: Tensor, w: Tensor) -> Tensor:
    """The paper's matching function f: (2, batch, words, perspectives)."""
    return weigh(a * b, w) * inverse_norm(a, w) * inverse_norm(b, w)


def inverse_norm(a: Tensor, w: Tensor) -> Tensor:
    return weigh(a * a, w).clamp(min=TINY).rsqrt()


def weigh(a: Tensor, w: Tensor) -> Tensor:
    return (a.flatten(1, 2) @ w.mT).view(*a.shape[:3], w.shape[1])


def plain_cosines(p: Tensor, q: Tensor) -> Tensor:
    """Every word of `p` with every word of `q`."""
    p_scale, q_scale = ((side * side).sum(-1, keepdim=True).clamp(min=TINY).rsqrt() for side in (p, q))
    return (p @ q.mT) * p_scale * q_scale.mT


def precise(values: Tensor) -> Tensor:
    """Cosines need float32 at least."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


class Matching(nn.Module):
    def __init__(self, config: BiMPMConfig) -> None:
        super().__init__()
        self.elementwise = config.max_attentive_mode == "elementwise"
        self.output_size = 2 * len(config.strategies) * config.num_perspectives
        shape = (2, config.num_perspectives, config.hidden_size)
        self.weights = nn.ParameterDict([(name, nn.Parameter(torch.empty(shape))) for name in config.strategies])

    def forward(self, p: Tensor, q: Tensor, p_mask: Tensor, q_mask: Tensor) -> tuple[Tensor, Tensor]:
        """From states (batch, words, 2 * hidden) to matching vectors (batch, words, output_size)."""
        p, q = (precise(side).unflatten(2, (2, -1)).permute(2, 0, 1, 3).contiguous() for side in (p, q))
        alpha = plain_cosines(p, q)
        found: list[tuple[Tensor, Tensor]] = []
        for strategy, weights in self.weights.items():
            w = precise(weights).square()
            if strategy == "full":
                found.append((full(p, q, w), full(q, p, w)))
            elif strategy == "max_pooling":
                # The first argument is repeated for each perspective, so it should be the shorter.
                swap = not torch.compiler.is_exporting() and p.shape[2] > q.shape[2]
                found.append(max_pooling(q, p, w)[::-1] if swap else max_pooling(p, q, w))
            elif strategy == "attentive":
                found.append((attentive(p, q, w, alpha, q_mask), attentive(q, p, w, alpha.mT, p_mask)))
            else:
                mode = self.elementwise
                found.append((max_attentive(p, q, w, alpha, mode), max_attentive(q, p, w, alpha.mT, mode)))
        of_p, of_q = (torch.cat([half for both in side for half in both], dim=2) for side in zip(*found, strict=True))
        return of_p, of_q
