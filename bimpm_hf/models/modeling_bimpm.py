"""BiMPM: Bilateral Multi-Perspective Matching (Wang, Hamza and Florian, 2017)."""

import torch
from torch import Tensor

from .configuration_bimpm import BiMPMConfig
from .matching import Matching, plain_cosines
from .modeling_pair import PairForSequenceClassification, PairModel, Side
from .ragged import Ragged, Spans, precise
from .recurrent import LSTM, last_states

SAME_WORD = 0.9999  # the cosine above which two word vectors are one word's


class BiMPMModel(PairModel):
    """Layers 1 to 4: words, context, matching and aggregation."""

    config: BiMPMConfig

    def __init__(self, config: BiMPMConfig) -> None:
        super().__init__(config)
        self.context = LSTM(self.words.output_size, config.hidden_size)
        self.matching = Matching(config)
        extra_size = 3 * config.word_features + 2 * config.hidden_size * config.aggregate_context
        self.aggregation = LSTM(self.matching.output_size + extra_size, config.aggregation_size)
        self.output_size = 2 * config.aggregation_size * (config.match_first + config.match_second)
        self.post_init()

    def compare(self, p: Side, q: Side) -> Tensor:
        with torch.autocast(p.states.device.type, enabled=False):
            matched = self.matching(p.states, q.states, p.spans.mask, q.spans.mask)
            inputs = [[self.dropout(side) for side in matched]]
            if self.config.word_features:
                cosines = plain_cosines(*(precise(side.words.padded(side.spans)) for side in (p, q)))
                inputs.append([word_features(cosines, q.spans), word_features(cosines.mT, p.spans)])
        if self.config.aggregate_context:
            inputs.append([p.states, q.states])

        joined = [torch.cat(parts, dim=2) for parts in zip(*inputs, strict=True)]
        sentences = Ragged.from_padded(joined, [p.spans, q.spans])
        states = self.aggregation(sentences)
        wanted = self.config.match_first, self.config.match_second
        halves = [spans for spans, keep in zip(sentences.spans.halves(), wanted, strict=True) if keep]
        if self.config.aggregation == "max":
            return torch.cat([states.padded(spans).amax(1) for spans in halves], dim=1)
        return torch.cat([last_states(states, spans) for spans in halves], dim=1)


def word_features(cosines: Tensor, other: Spans) -> Tensor:
    """Each word's exact match, highest cosine and mean cosine with the other sentence's words."""
    highest = cosines.amax(2)
    return torch.stack([(highest > SAME_WORD).to(cosines.dtype), highest, other.mean(cosines.mT)], dim=2)


class BiMPMForSequenceClassification(PairForSequenceClassification):
    """All five layers."""

    config: BiMPMConfig
    backbone_class = BiMPMModel
