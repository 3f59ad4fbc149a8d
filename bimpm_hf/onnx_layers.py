"""The model as an export runs it: with ONNX's own recurrent operators, and known words in a plain table."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from .models.encoder import Encoder
from .models.modeling_bimpm_encoder import encoded_from, encoded_tensors
from .models.modeling_pair import PairForSequenceClassification
from .models.parsing import join_sentences
from .models.ragged import Ragged, take, where_true
from .models.recurrent import LSTM
from .models.words import Entries, WordLayer

# ONNX's name, its order of torch's gates, and the attributes that give torch's equations.
OPERATORS: dict[type, tuple[str, list[int], dict[str, int]]] = {
    nn.LSTM: ("LSTM", [0, 3, 1, 2], {}),
    nn.GRU: ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
}


class Exportable(nn.Module):
    """A copy of a model. Padding and the two sentences can be told from the ids, its only input."""

    @torch.no_grad()
    def __init__(self, model: PairForSequenceClassification, int8: bool) -> None:
        super().__init__()
        # `deepcopy` takes what its memo holds for an object as that object's copy.
        stand_ins: dict[int, Any] = {
            id(layer): OnnxRecurrent(layer) for layer in model.modules() if isinstance(layer, LSTM)
        }
        for layer in model.modules():
            if isinstance(layer, WordLayer):
                stand_ins[id(layer)] = TabledWords(layer, int8)
            elif isinstance(layer, Encoder):
                table = layer.transformer.get_input_embeddings()
                stand_ins[id(table)] = Column(table.weight.data, int8)
        self.model = deepcopy(model, stand_ins)

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.model(input_ids, return_dict=True).logits


class ExportableEncoding(Exportable):
    """Layers 1 and 2 of a model on an encoder: all first sentences, then all second ones."""

    def forward(self, input_ids: Tensor) -> Any:
        return encoded_tensors(self.model.backbone.encode(join_sentences(input_ids, None, None)))


class ExportableMatching(nn.Module):
    """Its layers 3 to 5."""

    def __init__(self, encoding: ExportableEncoding) -> None:
        super().__init__()
        self.model = encoding.model

    def forward(self, ids: Tensor, states: Tensor, norms: Tensor, context: Tensor, lengths: Tensor) -> Tensor:
        encoded = encoded_from(ids, states, norms, context, lengths)
        p, q = encoded.words.spans.halves()
        return self.model.head(self.model.backbone.compare_all(encoded, p, encoded, q))


class TabledWords(WordLayer):
    """The weights are final, so each known word's entry can be worked out once."""

    def __init__(self, words: WordLayer, int8: bool) -> None:
        super().__init__(words.config)
        self.load_state_dict(words.state_dict())
        if words.config.char_hidden_size:
            self.character_lstm: Any = OnnxRecurrent(words.character_lstm)
        entries = words.known(torch.arange(words.config.vocab_size))[0]
        self.columns = nn.ModuleDict({name: Column(values, int8) for name, values in entries.items()})

    def known(self, ids: Tensor) -> tuple[Entries, Tensor]:
        return {name: column(ids) for name, column in self.columns.items()}, torch.arange(ids.shape[0])


class Column(nn.Module):
    """A row for each id. With `int8`, vectors are kept as bytes and a scale."""

    def __init__(self, values: Tensor, int8: bool) -> None:
        super().__init__()
        self.rounded = int8 and values.ndim == 2
        if self.rounded:
            self.scales = nn.Buffer(values.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127)
            values = (values / self.scales).round().to(torch.int8)
        self.values = nn.Buffer(values)

    def forward(self, ids: Tensor) -> Tensor:
        rows = take(self.values, ids)
        return rows.float() * take(self.scales, ids) if self.rounded else rows


class OnnxRecurrent(nn.Module):
    """ONNX's own LSTM or GRU operator, with the weights of one of ours."""

    def __init__(self, lstm: LSTM) -> None:
        super().__init__()
        self.operator, order, self.attributes = OPERATORS[lstm.cell]

        def stacked(name: str) -> Tensor:
            weights = torch.stack([getattr(direction, name) for direction in lstm.directions])
            return weights.unflatten(1, (len(order), -1))[:, order].flatten(1, 2)

        self.count, self.size = len(lstm.directions), lstm.hidden_size
        self.input_weights, self.recurrent_weights = (
            nn.Buffer(stacked("weight_ih_l0")),
            nn.Buffer(stacked("weight_hh_l0")),
        )
        self.biases = nn.Buffer(torch.cat([stacked("bias_ih_l0"), stacked("bias_hh_l0")], dim=1))

    def forward(self, inputs: Ragged) -> Ragged:
        # Questions and answers differ in length, so each side is padded on its own. Spellings have no sides.
        parts = inputs.spans.halves() if self.count == 2 else [inputs.spans]
        tables: list[Tensor] = []
        rows = []
        for spans in parts:
            states = self.run(take(inputs.table, take(inputs.rows, spans.positions.T)), spans.lengths)
            before = sum(table.shape[0] for table in tables)
            places = before + torch.arange(states[..., 0].numel()).view_as(states[..., 0])
            rows.append(take(places.permute(2, 0, 1).flatten(0, 1), where_true(spans.mask)))
            tables.append(states.flatten(0, 2))
        return Ragged(torch.cat(tables), torch.cat(rows), inputs.spans)

    def run(self, steps: Tensor, lengths: Tensor) -> Tensor:
        direction = "bidirectional" if self.count == 2 else "forward"
        return torch.onnx.ops.symbolic(
            self.operator,
            (steps, self.input_weights, self.recurrent_weights, self.biases, lengths.int()),
            {"hidden_size": self.size, "direction": direction, **self.attributes},
            dtype=steps.dtype,
            shape=(steps.shape[0], self.count, steps.shape[1], self.size),
        )
