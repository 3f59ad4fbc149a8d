"""Layers 1 and 2 from a pretrained encoder, which reads each sentence alone.

The encoder's piece `i` has the id `FIRST_WORD + i`, so that `PAD` and `SEP` mean what they do for all models.
"""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from .configuration_bimpm_encoder import BiMPMEncoderConfig
from .ragged import Ragged, Spans, precise, similar_lengths, take, where_true
from .vocabulary import FIRST_WORD, SEP

GROUP_PIECES = 1024  # the encoder's activations then fit the CPU's cache
GROUP_PADDING = 24  # one more group costs as much as this many pieces
# Matching ignores scale. Small states keep the aggregator from learning a small set's topics by heart.
CONTEXT_GAIN = 2.0


@dataclass
class Pieces:
    """Sentences as the encoder has read them. Each tensor starts with (pieces,), or (batch, longest)."""

    ids: Tensor  # the encoder's own
    states: Tensor  # (..., 2 * width): of its middle layer, then of its last
    norms: Tensor  # (..., 2): of those two
    spans: Spans

    def padded(self, spans: Spans) -> "Pieces":
        ids, states, norms = (take(part, spans.positions) for part in (self.ids, self.states, self.norms))
        return Pieces(ids, states, norms, spans)

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """The states (..., width) and norms (..., 1) of the middle layer, and of the last."""
        return list(zip(self.states.chunk(2, dim=-1), self.norms.chunk(2, dim=-1), strict=True))


class Encoder(nn.Module):
    """Any encoder of transformers, run on ragged sentences."""

    def __init__(self, config: BiMPMEncoderConfig) -> None:
        super().__init__()
        self.config = config
        own_config = AutoConfig.for_model(**config.encoder_config or {"model_type": "bert"})
        self.transformer: Any = AutoModel.from_config(own_config, dtype=torch.get_default_dtype())
        self.transformer.pooler = None

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder has no dropout, so a sentence's states never change."""
        return super().train(mode and not self.config.freeze_encoder)

    def forward(self, ids: Tensor, spans: Spans) -> Tensor:
        """(pieces, 2 * width), for sentences that lie end to end."""
        if torch.compiler.is_exporting():
            return self.read(ids, spans)
        states: Any = None
        for members in similar_lengths([spans], GROUP_PIECES, GROUP_PADDING):
            group = spans[members]
            read = self.read(ids, group)
            states = read.new_empty(len(ids), read.shape[1]) if states is None else states
            states.index_copy_(0, group.positions[group.mask], read)
        return states

    def read(self, ids: Tensor, spans: Spans) -> Tensor:
        torch._check(spans.steps.shape[0] > 1)  # as its special tokens ensure; the exporter cannot tell
        outputs = self.transformer(
            take(ids, spans.positions), spans.mask.long(), output_hidden_states=True, return_dict=True
        )
        middle = outputs.hidden_states[len(outputs.hidden_states) // 2]
        states = torch.cat([middle, outputs.last_hidden_state], dim=2)
        return take(states.flatten(0, 1), where_true(spans.mask))


class PieceLayer(nn.Module):
    """Layer 1: the encoder's states for each piece. The middle layer knows wording, and the last meaning."""

    def __init__(self, config: BiMPMEncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder: Any = Encoder(config)
        self.width: int = self.encoder.transformer.config.hidden_size

    def forward(self, ids: Tensor) -> Pieces:
        """Read a run of ids in which `SEP` ends each sentence."""
        return self.read(*self.frame(ids))

    def read(self, own_ids: Tensor, spans: Spans) -> Pieces:
        states = self.encoder(own_ids, spans)
        norms = states.unflatten(1, (2, -1)).norm(dim=2).clamp(min=1e-4)
        return Pieces(own_ids, states, norms, spans)

    def frame(self, ids: Tensor) -> tuple[Tensor, Spans]:
        """The encoder's ids for each sentence: cut to the limit, and between its special tokens."""
        opening, closing = self.config.opening_ids or [], self.config.closing_ids or []
        ends = where_true(ids == SEP)
        starts = nn.functional.pad(ends + 1, (1, 0))[:-1]
        lengths = (ends - starts).clamp(max=self.config.max_sentence_length)
        spans = Spans.end_to_end(lengths + len(opening) + len(closing))

        places = spans.steps - len(opening)  # in the text
        framed = take(ids, torch.minimum(starts[:, None] + places.clamp(min=0), ends[:, None])) - FIRST_WORD
        for place, special in enumerate(opening):
            framed = framed.where(spans.steps != place, special)
        for place, special in enumerate(closing):
            framed = framed.where(places != lengths[:, None] + place, special)
        return take(framed.flatten(), where_true(spans.mask)), spans


class Projection(nn.Module):
    """Layer 2: a linear map of the states, as unit vectors. Its two halves stand in for an LSTM's two."""

    def __init__(self, config: BiMPMEncoderConfig, width: int) -> None:
        super().__init__()
        self.config = config
        self.map = nn.Linear(2 * width, 2 * config.hidden_size, bias=False)

    def forward(self, pieces: Pieces) -> Ragged:
        # A whole batch loses the same dimensions, so that equal pieces still match exactly.
        kept = torch.full_like(self.map.weight[0], CONTEXT_GAIN)
        weight = self.map.weight * nn.functional.dropout(kept, self.config.state_dropout, self.training)
        middle, last = (
            nn.functional.linear(states, part) / norms
            for (states, norms), part in zip(pieces.layers(), weight.chunk(2, dim=1), strict=True)
        )
        return Ragged.from_words(middle + last, pieces.spans)


def sentence_vectors(padded: Pieces, pooling: str) -> Tensor:
    """(batch, width): the encoder's own vector for each sentence, of length 1."""
    states = precise(padded.layers()[1][0])
    pooled = states[:, 0] if pooling == "first" else (padded.spans.mask[:, None].to(states) @ states)[:, 0]
    return nn.functional.normalize(pooled, dim=1)
