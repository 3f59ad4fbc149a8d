"""Stand-ins for the layers that ONNX runs in its own way: recurrent ones, int8 ones, and tables of words."""

import torch
from torch import Tensor, nn

from ..models.ragged import Ragged, Spans, take, where_true
from ..models.recurrent import LSTM
from ..models.words import Entries, WordLayer

# ONNX's name, its order of torch's gates, and the attributes that give torch's equations.
OPERATORS: dict[type, tuple[str, list[int], dict[str, int]]] = {
    nn.LSTM: ("LSTM", [0, 3, 1, 2], {}),
    nn.GRU: ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
}
MAX_WEIGHT = 63  # as an integer; without VNNI instructions, sums of full-range weights overflow
BALANCE = 0.4  # how much of the weights' rounding error is moved to the inputs
SATURATED = 30.0  # a bias that holds a gate wide open


def rounded(values: Tensor, dim: int, limit: int) -> tuple[Tensor, Tensor]:
    """Bytes up to `limit`, and the scale of each line of them along `dim`."""
    scales = values.abs().amax(dim, keepdim=True).clamp(min=1e-9) / limit
    return (values / scales).round().to(torch.int8), scales


class TabledWords(WordLayer):
    """The weights are final, so each known word's entry can be worked out once."""

    def __init__(self, words: WordLayer, int8: bool) -> None:
        super().__init__(words.config)
        self.load_state_dict(words.state_dict())
        if words.config.char_hidden_size:
            self.character_lstm = OnnxRecurrent(words.character_lstm)  # type: ignore[assignment]
        entries = words.known(torch.arange(words.config.vocab_size))
        self.columns = nn.ModuleDict({name: Column(values, int8) for name, values in entries.items()})

    def known(self, ids: Tensor) -> Entries:
        return {name: column(ids) for name, column in self.columns.items()}


class Column(nn.Module):
    """A row for each id. With `int8`, vectors are kept as bytes and a scale."""

    def __init__(self, values: Tensor, int8: bool) -> None:
        super().__init__()
        self.is_rounded = int8 and values.ndim == 2
        if self.is_rounded:
            values, scales = rounded(values, 1, 127)
            self.scales = nn.Buffer(scales)
        self.values = nn.Buffer(values)

    def forward(self, ids: Tensor) -> Tensor:
        rows = take(self.values, ids)
        return rows.float() * take(self.scales, ids) if self.is_rounded else rows


class Int8Linear(nn.Module):
    """Each row of its input has its own scale, so a sentence is rounded alike in any batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, scales = rounded(linear.weight.T, 0, MAX_WEIGHT)
        self.weight, self.scales = nn.Buffer(weight.contiguous()), nn.Buffer(scales[0] / 127)
        self.bias = linear.bias
        self.one = nn.Buffer(torch.tensor(1.0))
        self.zero_point = nn.Buffer(torch.tensor(128, dtype=torch.uint8))

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2)
        largest = torch.maximum(rows.amax(1), -rows.amin(1)).clamp(min=1e-9)
        as_bytes = torch.onnx.ops.symbolic(
            "QuantizeLinear",
            (rows, largest / 127, self.zero_point.expand_as(largest)),
            {"axis": 0},
            dtype=torch.uint8,
            shape=rows.shape,
        )
        products = torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (as_bytes, self.weight, self.one, self.scales, self.zero_point),
            dtype=rows.dtype,
            shape=(rows.shape[0], self.weight.shape[1]),
            version=1,
        )
        results = (products * largest[:, None]).view(*values.shape[:-1], self.weight.shape[1])
        return results if self.bias is None else results + self.bias


class OnnxRecurrent(nn.Module):
    """ONNX's own LSTM or GRU operator, with the weights of one of ours."""

    def __init__(self, lstm: LSTM) -> None:
        super().__init__()
        self.operator, order, attributes = OPERATORS[lstm.cell]
        self.count, self.size = len(lstm.directions), lstm.hidden_size
        self.attributes = {"direction": "bidirectional" if self.count == 2 else "forward", **attributes}

        def stacked(name: str) -> Tensor:
            """(directions, gates, units, ...)"""
            weights = torch.stack([getattr(direction, f"{name}_l0") for direction in lstm.directions])
            return weights.unflatten(1, (len(order), -1))[:, order]

        self.keep(*map(stacked, ("weight_ih", "weight_hh", "bias_ih", "bias_hh")))

    def keep(self, inputs: Tensor, recurrent: Tensor, input_bias: Tensor, recurrent_bias: Tensor) -> None:
        self.input_weights = nn.Buffer(inputs.flatten(1, 2))
        self.recurrent_weights = nn.Buffer(recurrent.flatten(1, 2))
        self.biases = nn.Buffer(torch.cat([input_bias, recurrent_bias], dim=1).flatten(1))

    def forward(self, inputs: Ragged) -> Ragged:
        """The states lie end to end, wherever in `inputs` the sentences lie."""
        spans = inputs.spans
        table, rows = self.read(take(inputs.table, take(inputs.rows, spans.positions.T)), spans)
        return Ragged(
            table, take(rows.flatten(0, 1), where_true(spans.mask)), Spans.end_to_end(spans.lengths)
        )

    def read_padded(self, batches: list[Tensor], spans: list[Spans]) -> list[Tensor]:
        read = (self.read(batch.transpose(0, 1), own) for batch, own in zip(batches, spans, strict=True))
        return [take(table, rows).flatten(2) for table, rows in read]

    def read(self, steps: Tensor, spans: Spans) -> tuple[Tensor, Tensor]:
        """A table of states, and (sentences, longest, directions) rows of it."""
        sentences = steps.shape[1]
        first_rows = torch.arange(self.count * sentences).view(self.count, -1).T[:, None]
        rows = first_rows + spans.places[:, :, None] * (self.count * sentences)
        return self.run(steps, spans.lengths.int()).reshape(-1, self.size), rows

    def run(self, steps: Tensor, lengths: Tensor) -> Tensor:
        weights = self.input_weights, self.recurrent_weights, self.biases
        return self.emit(self.operator, [steps, *weights, lengths], self.size)

    def emit(self, operator: str, inputs: list[Tensor | None], size: int) -> Tensor:
        """(steps, directions, sentences, size)"""
        assert inputs[0] is not None
        longest, sentences, _ = inputs[0].shape
        return torch.onnx.ops.symbolic(
            operator,
            inputs,
            {"hidden_size": size, **self.attributes},
            dtype=torch.float32,
            shape=(longest, self.count, sentences, size),
            version=1 if "::" in operator else None,
        )


def balanced(limits: Tensor, lstm: LSTM) -> Tensor:
    """A few strong inputs set the scale of all weights. Wider limits give the others' more levels."""
    weights = torch.cat([direction.get_parameter("weight_ih_l0") for direction in lstm.directions])
    strengths = weights.norm(dim=0) * limits
    return limits * (strengths.max() / strengths.clamp(min=1e-9)).clamp(1, 64) ** BALANCE


class Int8LSTM(OnnxRecurrent):
    """ONNX Runtime's int8 LSTM, made to round each sentence alike in any batch.

    The operator fits its scales to the extremes of a batch. So each input column is brought from its limit to
    1, and two more hold -1 and 1. The state gains two units that rise and fall as fast as any unit can.
    No weight reads these four.
    """

    def __init__(self, lstm: LSTM, limits: Tensor) -> None:
        self.limits = balanced(limits, lstm)
        super().__init__(lstm)
        self.shrinking, self.extremes = nn.Buffer(1 / self.limits), nn.Buffer(torch.tensor([-1.0, 1.0]))

    def keep(self, inputs: Tensor, recurrent: Tensor, input_bias: Tensor, recurrent_bias: Tensor) -> None:
        def widened(weights: Tensor) -> tuple[nn.Buffer, nn.Buffer]:
            values, scales = rounded(nn.functional.pad(weights, (0, 2, 0, 2)).flatten(1, 2).mT, 1, MAX_WEIGHT)
            return nn.Buffer(values.contiguous()), nn.Buffer(scales[:, 0].contiguous())

        self.input_weights, self.input_scales = widened(inputs * self.limits)
        self.recurrent_weights, self.recurrent_scales = widened(recurrent)
        self.zero_points = nn.Buffer(torch.zeros_like(self.input_scales, dtype=torch.int8))
        biases = nn.functional.pad(input_bias + recurrent_bias, (0, 2), value=SATURATED)
        biases[:, -1, -1] = -SATURATED  # the last unit's candidate
        self.biases = nn.Buffer(torch.cat([biases, torch.zeros_like(biases)], dim=1).flatten(1))

    def run(self, steps: Tensor, lengths: Tensor) -> Tensor:
        steps = torch.cat(
            [(steps * self.shrinking).clamp(-1, 1), self.extremes.expand(*steps.shape[:2], 2)], dim=2
        )
        inputs = [steps, self.input_weights, self.recurrent_weights, self.biases, lengths, None, None, None]
        scales = [self.input_scales, self.zero_points, self.recurrent_scales, self.zero_points]
        return self.emit("com.microsoft::DynamicQuantizeLSTM", [*inputs, *scales], self.size + 2)[..., :-2]
