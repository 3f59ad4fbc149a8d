"""Export to ONNX: the one PyTorch model, traced."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .errors import InputError
from .files import require_empty, staged
from .models.modeling_pair import PairForSequenceClassification
from .models.ragged import Ragged, take, where_true
from .models.recurrent import LSTM
from .models.tokenization_bimpm import BiMPMTokenizer
from .runtime.checkpoints import CARD_FILE, ONNX_FILE, find_model, load_model
from .runtime.engines import ONNX_EXTRA
from .runtime.matcher import Matcher

FLOAT_TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05  # of the largest logit
# ONNX's name, its order of torch's gates, and the attributes that give torch's equations.
OPERATORS: dict[type, tuple[str, list[int], dict[str, int]]] = {
    nn.LSTM: ("LSTM", [0, 3, 1, 2], {}),
    nn.GRU: ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
}


def export(model: str | Path, output: str | Path, int8: bool = False) -> float:
    """Write a folder that runs on `onnxruntime` and `tokenizers` alone. Returns its typical logit error."""
    try:
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise InputError(ONNX_EXTRA) from error
    require_empty(Path(output))
    source = find_model(model)
    original, loaded, tokenizer = (
        Matcher(source, "cpu"),
        load_model(source),
        BiMPMTokenizer.from_pretrained(source),
    )

    with staged(Path(output)) as folder:
        loaded.config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        for code in folder.glob("*.py"):
            code.unlink()
        if (card := source / CARD_FILE).is_file():  # the terms of the weights go with them
            (folder / card.name).write_bytes(card.read_bytes())
        example = tokenizer(
            ["a b", "c d e f", "ggg"], ["h i j", "k", "l m"], padding=True, return_tensors="pt"
        )
        trace(loaded, example["input_ids"], folder / ONNX_FILE, int8)
        if int8:
            quantize(folder / ONNX_FILE)
        return check(original, Matcher(folder), sample_pairs(tokenizer), int8)


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter and the quantizer give advice that is for us, not for the user."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


@quietly()
def trace(model: PairForSequenceClassification, input_ids: Tensor, path: Path, int8: bool) -> None:
    with torch.no_grad():
        settle_known_words(model.backbone.words, int8)
        for parent in list(model.modules()):
            for name, child in parent.named_children():
                if isinstance(child, LSTM):
                    setattr(parent, name, OnnxRecurrent(child))
        free = torch.export.Dim.DYNAMIC
        program: Any = torch.onnx.export(
            Logits(model).eval(),
            (input_ids,),
            input_names=["input_ids"],
            output_names=["logits"],
            dynamic_shapes=({0: free, 1: free},),
            opset_version=20,
            verbose=False,
        )
    program.save(path)


@quietly()
def quantize(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    # The quantizer transposes a weight in place, once for each node that uses it, so each gets a copy.
    model = onnx.load(path)
    weights = {weight.name: weight for weight in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type == "LSTM"):
        for index in (1, 2):
            copy = model.graph.initializer.add()
            copy.CopyFrom(weights[node.input[index]])
            copy.name = node.input[index] = f"{node.name}.{index}"
    # Without VNNI instructions, full-range weights overflow.
    quantize_dynamic(model, path, op_types_to_quantize=["LSTM"], per_channel=True, reduce_range=True)


def settle_known_words(words: Any, int8: bool) -> None:
    """The weights are final, so each known word's spelling can be read once, into a plain table."""
    table = words.known_table(torch.arange(words.config.vocab_size))[0]
    scales = table.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127
    words.table = nn.Buffer((table / scales).round().to(torch.int8) if int8 else table)
    words.scales = nn.Buffer(scales)

    def known_table(ids: Tensor) -> tuple[Tensor, Tensor]:
        rows = take(words.table, ids)
        return rows.float() * take(words.scales, ids) if int8 else rows, torch.arange(ids.shape[0])

    words.known_table = known_table


class Logits(nn.Module):
    """Padding and the two sentences can be told from the ids, so they are the only input."""

    def __init__(self, model: PairForSequenceClassification) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.model(input_ids, return_dict=True).logits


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
            places = torch.arange(states[..., 0].numel()).view_as(states[..., 0]) + sum(
                t.shape[0] for t in tables
            )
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


def sample_pairs(tokenizer: BiMPMTokenizer) -> list[tuple[str, str]]:
    """Random sentences of the model's own words, and the odd ones."""
    words = [*tokenizer.known_words()[:5000], "zzyzxq", "ключ"]
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(words, random.integers(1, 40))) for _ in range(400)]
    return [*zip(texts[::2], texts[1::2], strict=True), ("", ""), ("zzyzxq", ""), (texts[0], texts[0])]


def check(original: Matcher, exported: Matcher, pairs: list[tuple[str, str]], int8: bool) -> float:
    expected = original.logits(pairs)
    alone = [exported.logits([pair]) for pair in pairs[-20:]]
    errors = np.abs(
        np.concatenate([exported.logits(pairs), *alone]) - np.concatenate([expected, expected[-20:]])
    )
    # A near-tie in max-attentive matching can fall either way, so a few pairs may be further off.
    typical = float(np.quantile(errors, 0.9))
    allowed = (INT8_TOLERANCE if int8 else FLOAT_TOLERANCE) * max(float(np.abs(expected).max()), 1)
    if not typical <= allowed:
        advice = "export without --int8" if int8 else "please report this"
        raise InputError(
            f"The export's logits are off by {typical:.2g}, where {allowed:.2g} is allowed; {advice}."
        )
    return typical
