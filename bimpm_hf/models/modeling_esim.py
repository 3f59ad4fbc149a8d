"""ESIM: the Enhanced Sequential Inference Model (Chen et al., 2017), without its tree LSTM."""

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from .configuration_pair import PairConfig
from .modeling_pair import PairForSequenceClassification, PairModel, Side
from .recurrent import LSTM
from .words import WordLayer


@strict
class ESIMConfig(PairConfig):
    """Both LSTMs have `hidden_size` units a direction; the authors' have 300."""

    model_type = "esim"


class ESIMModel(PairModel):
    config: ESIMConfig

    def __init__(self, config: ESIMConfig) -> None:
        super().__init__(config)
        self.words = WordLayer(config)
        size = config.hidden_size
        self.context = LSTM(self.words.output_size, size)
        self.projection = nn.Linear(8 * size, size)
        self.composition = LSTM(size, size)
        self.output_size = 8 * size
        self.post_init()

    def compare(self, p: Side, q: Side) -> Tensor:
        scores = p.states @ q.states.mT  # (batch, p's words, q's words)
        enhanced = [self.enhance(p, q, scores), self.enhance(q, p, scores.mT)]
        composed = self.composition.read_padded(enhanced, [p.spans, q.spans])
        pooled = []
        for side, states in zip((p, q), composed, strict=True):
            pooled += [side.spans.mean(states), states.amax(1)]
        return torch.cat(pooled, dim=1)

    def enhance(self, side: Side, other: Side, scores: Tensor) -> Tensor:
        """Each word beside its soft alignment in the other sentence, their difference and their product."""
        words, aligned = (
            side.states,
            scores.where(other.spans.mask[:, None], -torch.inf).softmax(2) @ other.states,
        )
        joined = torch.cat([words, aligned, words - aligned, words * aligned], dim=2)
        return self.dropout(self.projection(joined).relu())


class ESIMForSequenceClassification(PairForSequenceClassification):
    config: ESIMConfig
    backbone_class = ESIMModel
