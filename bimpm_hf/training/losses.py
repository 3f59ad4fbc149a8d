"""The loss of a training batch."""

import torch
from torch import Tensor

from ..models.configuration_pair import PairConfig
from ..models.modeling_pair import label_loss


def batch_loss(logits: Tensor, batch: dict[str, Tensor], config: PairConfig) -> Tensor:
    """The model's own loss, and for batches of whole questions a listwise one."""
    loss = label_loss(logits, batch["labels"], config.problem_type) / config.score_scale**2
    if "group" in batch:
        loss = loss + listwise_loss(logits[:, 0], batch["labels"].float(), batch["group"])
    return loss


def listwise_loss(scores: Tensor, weights: Tensor, groups: Tensor) -> Tensor:
    """Cross-entropy between a softmax over each question's candidates and their share of its `weights`."""
    together = groups[:, None] == groups
    log_shares = scores - scores.where(together, -torch.inf).logsumexp(dim=1)
    targets = weights / (together * weights).sum(dim=1).clamp(min=1e-30)
    return -(targets * log_shares).sum() / targets.sum().clamp(min=1)
