"""BiMPM: Bilateral Multi-Perspective Matching (Wang, Hamza and Florian, 2017), section 3.1.

1. Word representation, and 2. context representation: `encode`, for each sentence alone.
3. Matching, and 4. aggregation: `compare`, for each pair.
5. Prediction: the classifier's `head`.
"""

from itertools import compress

import torch
from torch import Tensor, nn

from .configuration_bimpm import BiMPMConfig
from .features import count_features, word_features
from .matching import Matching
from .modeling_pair import PairForSequenceClassification, PairModel, Side
from .ragged import Spans
from .recurrent import LSTM, last_states
from .words import WordLayer


class BiMPMModel(PairModel):
    """Layers 1 to 4. To read sentences in another way, override `reading_layers` and `word_features`."""

    config: BiMPMConfig

    def __init__(self, config: BiMPMConfig) -> None:
        super().__init__(config)
        self.words, self.context, num_features = self.reading_layers()
        self.matching = Matching(config)
        extra_size = num_features * config.word_features + 2 * config.hidden_size * config.aggregate_context
        self.aggregation = LSTM(self.matching.output_size + extra_size, config.aggregation_size)
        self.output_size = 2 * config.aggregation_size * (config.match_first + config.match_second)
        self.post_init()

    def reading_layers(self) -> tuple[nn.Module, nn.Module, int]:
        """Layers 1 and 2, and the number of `word_features`."""
        words = WordLayer(self.config)
        return words, LSTM(words.output_size, self.config.hidden_size), count_features(self.config)

    def word_features(self, p: Side, q: Side) -> list[Tensor]:
        return word_features(p.words, p.spans, q.words, q.spans)

    def compare(self, p: Side, q: Side) -> Tensor:
        return self.aggregate(self.match(p, q), [p.spans, q.spans])

    def match(self, p: Side, q: Side) -> list[Tensor]:
        """Layer 3: for both sides, a matching vector for each word."""
        with torch.autocast(p.states.device.type, enabled=False):
            matched = self.matching(p.states, q.states, p.spans.mask, q.spans.mask)
            parts = [[self.dropout(side) for side in matched]]
            if self.config.word_features:
                parts.append(self.word_features(p, q))
        if self.config.aggregate_context:
            parts.append([p.states, q.states])
        return [torch.cat(side, dim=2) for side in zip(*parts, strict=True)]

    def aggregate(self, matched: list[Tensor], spans: list[Spans]) -> Tensor:
        """Layer 4: a vector for each sentence, joined."""
        states = self.aggregation.read_padded(matched, spans)
        sides = compress(states, [self.config.match_first, self.config.match_second])
        by_maximum = self.config.aggregation == "max"
        return torch.cat([side.amax(1) if by_maximum else last_states(side) for side in sides], dim=1)


class BiMPMForSequenceClassification(PairForSequenceClassification):
    """All five layers."""

    config: BiMPMConfig
    backbone_class = BiMPMModel
