"""The loss of a training batch."""

import torch
from torch import Tensor

from ..models.configuration_pair import PairConfig
from ..models.modeling_pair import label_loss

TEACHER_SHARE = 0.8


def batch_loss(logits: Tensor, batch: dict[str, Tensor], config: PairConfig) -> Tensor:
    """The model's own loss; for whole questions also a listwise one; with a teacher, mostly its outputs."""
    loss = label_loss(logits, batch["labels"], config.problem_type) / config.score_scale**2
    if "group" in batch:
        scores = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
        loss = loss + listwise_loss(scores, batch["labels"].float(), batch["group"])
    if "teacher" not in batch:
        return loss
    gaps = (logits - batch["teacher"]) / config.score_scale
    if logits.shape[1] > 1:  # a softmax ignores what all logits share
        gaps = gaps - gaps.mean(dim=1, keepdim=True)
    return (1 - TEACHER_SHARE) * loss + TEACHER_SHARE * gaps.square().mean()


def listwise_loss(scores: Tensor, labels: Tensor, groups: Tensor) -> Tensor:
    """Cross-entropy between a softmax over each question's candidates and its correct ones."""
    together = groups[:, None] == groups
    log_shares = scores - scores.where(together, -torch.inf).logsumexp(dim=1)
    targets = labels / (together * labels).sum(dim=1).clamp(min=1)
    return -(targets * log_shares).sum() / targets.sum().clamp(min=1)
