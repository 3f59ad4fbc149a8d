"""BiMPM: Bilateral Multi-Perspective Matching (Wang, Hamza and Florian, 2017)."""

import torch
from torch import Tensor

from .configuration_bimpm import BiMPMConfig
from .matching import Matching, plain_cosines, precise
from .modeling_pair import PairForSequenceClassification, PairModel, Side
from .ragged import Ragged
from .recurrent import LSTM, last_states

SAME_WORD = 0.9999  # the cosine above which two word vectors are one word's


class BiMPMModel(PairModel):
    """Layers 1 to 4: words, context, matching and aggregation."""

    config: BiMPMConfig

    def __init__(self, config: BiMPMConfig) -> None:
        super().__init__(config)
        self.context = LSTM(self.words.output_size, config.hidden_size)
        self.matching = Matching(config)
        self.aggregation = LSTM(self.matching.output_size + 3 * config.word_features, config.aggregation_size)
        self.output_size = 2 * config.aggregation_size * (config.match_first + config.match_second)
        self.post_init()

    def contextualize(self, words: Ragged) -> Ragged:
        return self.context(words)

    def compare(self, p: Side, q: Side) -> Tensor:
        with torch.autocast(p.states.device.type, enabled=False):
            matched = [self.dropout(side) for side in self.matching(p.states, q.states, p.spans.mask, q.spans.mask)]
            if self.config.word_features:
                cosines = plain_cosines(*(precise(side.words.padded(side.spans)) for side in (p, q)))
                features = word_features(cosines, q.spans.mask), word_features(cosines.mT, p.spans.mask)
                matched = [torch.cat(parts, dim=2) for parts in zip(matched, features, strict=True)]

        sentences = Ragged.from_padded(matched, [p.spans, q.spans])
        states = self.aggregation(sentences)
        wanted = self.config.match_first, self.config.match_second
        halves = [spans for spans, keep in zip(sentences.spans.halves(), wanted, strict=True) if keep]
        if self.config.aggregation == "max":
            return torch.cat([states.padded(spans).amax(1) for spans in halves], dim=1)
        return torch.cat([last_states(states, spans) for spans in halves], dim=1)


def word_features(cosines: Tensor, other_mask: Tensor) -> Tensor:
    """Each word's exact match, highest cosine and mean cosine with the other sentence's words."""
    highest = cosines.amax(2)
    present = other_mask[:, None].to(cosines.dtype)
    mean = (cosines * present).sum(2) / present.sum(2)
    return torch.stack([(highest > SAME_WORD).to(cosines.dtype), highest, mean], dim=2)


class BiMPMForSequenceClassification(PairForSequenceClassification):
    """All five layers."""

    config: BiMPMConfig
    backbone_class = BiMPMModel
