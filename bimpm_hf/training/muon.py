"""Muon for the hidden matrices, and Adam for all other weights.

`torch.optim.Muon` works in bfloat16, which on an AVX2 CPU takes longer than the rest of a training step.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..models.modeling_pair import PairForSequenceClassification

MOMENTUM = 0.95
STEP_SIZE = 0.4  # the root mean square of a matrix's update, in learning rates
DECAY = 0.1  # in learning rates too


def orthogonalize(matrices: Tensor) -> Tensor:
    """Bring the singular values of (count, rows, columns) near 1, by five Newton-Schulz steps."""
    matrices = nn.functional.normalize(matrices.flatten(1)).view_as(matrices)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


def hidden_matrices(model: PairForSequenceClassification) -> dict[Tensor, int]:
    """Each with its rows a block. A recurrent layer's gates are separate maps, and cheaper apart."""
    found: dict[Tensor, int] = {}
    for module in model.modules():
        if isinstance(module, nn.RNNBase):
            found |= {weight: module.hidden_size for weight in module.parameters() if weight.ndim == 2}
        elif isinstance(module, nn.Linear) and module is not model.head.output:
            found[module.weight] = module.out_features
    return found


class Muon(torch.optim.Adam):
    def __init__(self, model: PairForSequenceClassification, lr: float) -> None:
        super().__init__([weight for weight in model.parameters() if weight.requires_grad], lr, fused=True)
        self.matrices = hidden_matrices(model)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        if getattr(self, "found_inf", None):  # `GradScaler` leaves a fused optimizer to skip the step itself
            return None
        rate, scale = self.param_groups[0]["lr"], getattr(self, "grad_scale", None)
        for weight, rows in self.matrices.items():
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:  # Adam looks for a `step` in each state that it loads
                state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
            gradient = weight.grad if scale is None else weight.grad / scale
            ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
            update = orthogonalize(ahead.unflatten(0, (-1, rows))).flatten(0, 1)
            size = STEP_SIZE * max(rows, weight.shape[1]) ** 0.5
            weight.mul_(1 - rate * DECAY).sub_(update, alpha=rate * size)
            weight.grad = None  # so that Adam leaves it alone
        return super().step(closure)
