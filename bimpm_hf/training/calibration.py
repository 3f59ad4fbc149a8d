"""Making the outputs mean what they say, inside the output layer, so that every tool agrees."""

import numpy as np
import torch

from ..models.modeling_pair import PairForSequenceClassification, label_loss

PRIOR_ROWS = 10  # how firmly a small validation set is held to the uncalibrated model


def calibrate(model: PairForSequenceClassification, logits: np.ndarray, labels: np.ndarray) -> None:
    """Fit one positive scale, and a shift for each output, to validation `logits`; then fold them in."""
    config, layer = model.config, model.head.output
    # A shift would teach the model never to give a class that the validation rows happen to lack.
    shifts = config.problem_type == "regression" or len(np.unique(labels)) >= max(logits.shape[1], 2)
    raw = (torch.from_numpy(logits).double() - config.score_mean) / config.score_scale
    log_scale, shift = (
        torch.zeros(size, dtype=torch.float64, requires_grad=True) for size in (1, raw.shape[1])
    )
    optimizer = torch.optim.LBFGS(
        [log_scale, shift] if shifts else [log_scale], max_iter=100, line_search_fn="strong_wolfe"
    )

    def objective() -> torch.Tensor:
        optimizer.zero_grad()
        outputs = (raw * log_scale.exp() + shift) * config.score_scale + config.score_mean
        loss = label_loss(outputs, torch.from_numpy(labels), config.problem_type) / config.score_scale**2
        loss = loss + PRIOR_ROWS / len(labels) * (log_scale.square().sum() + shift.square().sum()) / 2
        loss.backward()
        return loss

    optimizer.step(objective)
    with torch.no_grad():
        scale = log_scale.exp().item()
        layer.weight.mul_(scale)
        layer.bias.mul_(scale).add_(shift.to(layer.bias))
