"""BiMPM whose first two layers are a pretrained encoder. Matching, aggregation and the head are BiMPM's."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .configuration_bimpm_encoder import BiMPMEncoderConfig
from .configuration_pair import PairConfig
from .encoder import PieceLayer, Pieces, Projection, sentence_vectors
from .modeling_bimpm import BiMPMModel
from .modeling_pair import Encoded, Head, PairForSequenceClassification, Side
from .pretrained import PairPreTrainedModel
from .ragged import Ragged, Spans, precise

NUM_PIECE_FEATURES = 5


class Standardise(nn.Module):
    """Encoders differ in the range of their cosines. `new_model` measures it on the training pairs."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.mean, self.deviation = nn.Buffer(torch.empty(size)), nn.Buffer(torch.empty(size))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation


class BiMPMEncoderPreTrainedModel(PairPreTrainedModel):
    config: BiMPMEncoderConfig

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Standardise):
            init.zeros_(module.mean)
            init.ones_(module.deviation)

    def freeze_vectors(self) -> None:
        self.base_model.words.requires_grad_(not self.config.freeze_encoder).train(self.training)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.words.encoder.transformer.get_input_embeddings()

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> Any:
        raise ValueError("The vocabulary is the encoder's; add tokens to the encoder, then build on that.")


class BiMPMEncoderModel(BiMPMEncoderPreTrainedModel, BiMPMModel):
    """Layers 1 to 4. Each sentence's vector ends with a contrast of the encoder's two, then their cosine."""

    config: BiMPMEncoderConfig

    def __init__(self, config: BiMPMEncoderConfig) -> None:
        super().__init__(config)
        self.features, self.cosine = Standardise(NUM_PIECE_FEATURES), Standardise(1)
        self.contrast = nn.Linear(2 * self.words.width, config.contrast_size)
        self.sides = config.match_first + config.match_second
        self.output_size += self.sides * (config.contrast_size + 1)
        self.post_init()

    def reading_layers(self) -> tuple[nn.Module, nn.Module, int]:
        pieces = PieceLayer(self.config)
        return pieces, Projection(self.config, pieces.width), NUM_PIECE_FEATURES

    def encode(self, ids: Tensor) -> Encoded:
        pieces = self.words(ids)
        return Encoded(pieces, self.context(pieces))

    def compare(self, p: Side, q: Side) -> Tensor:
        p, q = (replace(side, words=side.words.padded(side.spans)) for side in (p, q))
        aggregated = super().compare(p, q)
        u, v = (sentence_vectors(side.words, self.config.pooling) for side in (p, q))
        cosine = self.cosine((u * v).sum(1, keepdim=True))
        u, v = (vectors * self.words.width**0.5 / 2 for vectors in (u, v))  # entries of about 1/2
        contrast = self.contrast(self.dropout(torch.cat([(u - v).abs(), u * v], dim=1).to(aggregated))).relu()
        shared = torch.cat([contrast, cosine], dim=1).to(aggregated)
        return torch.cat([part for side in aggregated.chunk(self.sides, 1) for part in (side, shared)], dim=1)

    def word_features(self, p: Side, q: Side) -> list[Tensor]:
        first, second = p.words, q.words
        same = (first.ids[:, :, None] == second.ids[:, None]).float()
        tables = [same] + [
            precise(a) @ precise(b).mT / a_norms / b_norms.mT
            for (a, a_norms), (b, b_norms) in zip(first.layers(), second.layers(), strict=True)
        ]  # each (batch, first's pieces, second's pieces)
        return [
            self.features(self.piece_features(first, second, tables)),
            self.features(self.piece_features(second, first, [table.mT for table in tables])),
        ]

    def piece_features(self, own: Pieces, other: Pieces, tables: list[Tensor]) -> Tensor:
        """Whether the other sentence has a piece too, the piece's highest cosine there in each layer, its
        cosine with that sentence's vector, and its norm, which tells how much it counts in its own."""
        states, norms = own.layers()[1]
        with_sentence = precise(states) @ sentence_vectors(other, self.config.pooling)[:, :, None] / norms
        return torch.cat([*(table.amax(2, keepdim=True) for table in tables), with_sentence, norms.log()], 2)


class CosineHead(Head):
    """The output layer also sees the encoder's cosine, so training can start from the encoder's ranking."""

    def __init__(self, config: PairConfig, input_size: int) -> None:
        super().__init__(config, input_size)
        self.output = nn.Linear(self.output.in_features + 1, self.output.out_features)

    def hidden(self, joined: Tensor) -> Tensor:
        return torch.cat([super().hidden(joined), joined[:, -1:]], dim=1)


class BiMPMEncoderForSequenceClassification(BiMPMEncoderPreTrainedModel, PairForSequenceClassification):
    """All five layers."""

    config: BiMPMEncoderConfig
    backbone_class = BiMPMEncoderModel
    head_class = CosineHead


def encoded_tensors(encoded: Encoded) -> tuple[Tensor, ...]:
    """All that is known of sentences, for those who keep or export it."""
    pieces = encoded.words
    return pieces.ids, pieces.states, pieces.norms, encoded.states.table, pieces.spans.lengths


def encoded_from(ids: Tensor, states: Tensor, norms: Tensor, context: Tensor, lengths: Tensor) -> Encoded:
    spans = Spans.end_to_end(lengths)
    return Encoded(Pieces(ids, states, norms, spans), Ragged.from_words(context, spans))
