"""ABCNN: the Attention-Based Convolutional Neural Network (Yin et al., 2016).

This is ABCNN-2, whose attention weighs the pooling. The other variants tie weights to word positions, and so
need every sentence padded to one length.
"""

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from .configuration_pair import PairConfig
from .modeling_pair import PairForSequenceClassification, PairModel, Side, contrast
from .ragged import precise
from .words import WordLayer


@strict
class ABCNNConfig(PairConfig):
    """Each of `num_blocks` has `hidden_size` filters that span `filter_width` words."""

    model_type = "abcnn"

    num_blocks: int = 2
    filter_width: int = 3


class ABCNNModel(PairModel):
    config: ABCNNConfig

    def __init__(self, config: ABCNNConfig) -> None:
        super().__init__(config)
        self.words = WordLayer(config)
        self.context = nn.Identity()
        sizes = [self.words.output_size] + [config.hidden_size] * (config.num_blocks - 1)
        self.filters = nn.ModuleList(
            nn.Linear(size * config.filter_width, config.hidden_size) for size in sizes
        )
        self.output_size = 6 * config.num_blocks * config.hidden_size
        self.post_init()

    def compare(self, p: Side, q: Side) -> Tensor:
        width = self.config.filter_width
        sides, masks = [p.states, q.states], [side.spans.mask[..., None] for side in (p, q)]
        wide_masks = [nn.functional.pad(mask, (0, 0, width - 1, 0), value=True) for mask in masks]
        summaries: list[list[Tensor]] = [[], []]
        for filters in self.filters:
            padded = (
                nn.functional.pad(x * m, (0, 0, width - 1, width - 1))
                for x, m in zip(sides, masks, strict=True)
            )
            maps = [filters(windows(x, width).flatten(2)).tanh() for x in padded]  # a wide convolution
            attention = (wide_masks[0] & wide_masks[1].mT) / (1 + distances(*maps))
            for index, (features, mask) in enumerate(zip(maps, wide_masks, strict=True)):
                weighted = features * attention.sum(2 - index)[..., None]
                sides[index] = self.dropout(windows(weighted, width).mean(3))
                summaries[index].append((weighted * mask).sum(1) / mask.sum(1))
        return contrast(*(torch.cat(blocks, dim=1) for blocks in summaries))


def windows(values: Tensor, width: int) -> Tensor:
    """`values.unfold(1, width, 1)`, which cannot be exported for sentences of any length."""
    return torch.stack([values[:, start : start - width + 1 or None] for start in range(width)], dim=3)


def distances(p: Tensor, q: Tensor) -> Tensor:
    """Of every row of `p` from every row of `q`. A matrix product would lose the digits of near ones."""
    if torch.compiler.is_exporting():  # ONNX has no cdist
        return (p[:, :, None] - q[:, None]).square().sum(3).sqrt()
    return torch.cdist(precise(p), precise(q), compute_mode="donot_use_mm_for_euclid_dist").to(p.dtype)


class ABCNNForSequenceClassification(PairForSequenceClassification):
    config: ABCNNConfig
    backbone_class = ABCNNModel
