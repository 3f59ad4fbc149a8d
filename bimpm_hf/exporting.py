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
from .hub import public_sources
from .models.tokenization_bimpm import BiMPMTokenizer
from .onnx_layers import Exportable, ExportableEncoding, ExportableMatching
from .quiet import quiet_libraries
from .runtime.checkpoints import CARD_FILE, MATCHING_FILE, ONNX_FILE, find_model, has_encoder
from .runtime.encoded import COLUMNS
from .runtime.matcher import Matcher
from .runtime.onnx_engine import ONNX_EXTRA
from .runtime.torch_engine import load_model

FLOAT_TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05  # of the largest logit
LARGE = 256  # rows and columns of a matrix that is worth quantizing: an encoder's
TRANSPOSED = {"LSTM": (1, 2), "Gemm": (1,)}  # the inputs that the quantizer transposes


@quiet_libraries()
def export(model: str | Path, output: str | Path, int8: bool = False, revision: str | None = None) -> float:
    """Write a folder that runs on `onnxruntime` and `tokenizers` alone. Returns its typical logit error."""
    try:
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise InputError(ONNX_EXTRA) from error
    require_empty(Path(output))
    source = find_model(model, revision)
    original = Matcher(source, "cpu")
    loaded, tokenizer = load_model(source), BiMPMTokenizer.from_pretrained(source)

    with staged(Path(output)) as folder:
        loaded.config.sources = public_sources(loaded.config.sources)
        loaded.config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        for code in folder.glob("*.py"):
            code.unlink()
        if (card := source / CARD_FILE).is_file():  # the terms of the weights go with them
            (folder / card.name).write_bytes(card.read_bytes())
        example = tokenizer(
            ["a b", "c d e f", "ggg"], ["h i j", "k", "l m"], padding=True, return_tensors="pt"
        )
        if has_encoder(loaded.config):
            write_in_halves(ExportableEncoding(loaded, int8), example["input_ids"], folder, int8)
        else:
            inputs = {"input_ids": example["input_ids"]}
            write_graph(Exportable(loaded, int8), inputs, ["logits"], folder / ONNX_FILE, int8)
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


@torch.no_grad()
def write_in_halves(encoding: ExportableEncoding, input_ids: Tensor, folder: Path, int8: bool) -> None:
    """The whole graph gives its encoded sentences after the logits, and a small one matches those alone."""
    import onnx

    names, paths = [*COLUMNS, "lengths"], [folder / ONNX_FILE, folder / MATCHING_FILE]
    write_graph(encoding, {"input_ids": input_ids}, names, paths[0], int8)
    encoded = dict(zip(names, encoding(input_ids), strict=True))
    write_graph(ExportableMatching(encoding), encoded, ["logits"], paths[1], int8)

    first, second = map(onnx.load, paths)
    second = onnx.compose.add_prefix(second, "matching/")
    del second.graph.value_info[:]  # the two graphs give the same names to different sizes
    links = [(name, f"matching/{name}") for name in names]
    whole = onnx.compose.merge_models(first, second, links, outputs=[*names, "matching/logits"])
    whole.graph.node.append(onnx.helper.make_node("Identity", ["matching/logits"], ["logits"]))
    whole.graph.output[-1].name = "logits"
    whole.graph.output.sort(key=lambda output: output.name != "logits")
    onnx.save(whole, paths[0])


@quietly()
@torch.no_grad()
def write_graph(
    model: nn.Module, inputs: dict[str, Tensor], outputs: list[str], path: Path, int8: bool
) -> None:
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    free = torch.export.Dim.DYNAMIC
    program: Any = torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=tuple({0: free, 1: free} if name == "input_ids" else {0: free} for name in inputs),
        opset_version=20,
        verbose=False,
    )
    ClearMetadataAndDocStringPass()(program.model)  # each node has a stack trace, with local paths
    program.save(path)
    if int8:
        quantize(path)


def quantize(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    # The quantizer transposes a weight in place, once for each node that uses it, so each gets a copy.
    model = onnx.load(path)
    weights = {weight.name: weight for weight in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type in TRANSPOSED):
        for index in (index for index in TRANSPOSED[node.op_type] if node.input[index] in weights):
            copy = model.graph.initializer.add()
            copy.CopyFrom(weights[node.input[index]])
            copy.name = node.input[index] = f"{node.name}.{index}"
    large = {name for name, weight in weights.items() if len(weight.dims) == 2 and min(weight.dims) >= LARGE}
    nodes = [node.name for node in model.graph.node if node.op_type == "LSTM" or large & set(node.input)]
    # Without VNNI instructions, full-range weights overflow.
    quantize_dynamic(
        model, path, ["LSTM", "MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=nodes
    )


def sample_pairs(tokenizer: BiMPMTokenizer) -> list[tuple[str, str]]:
    """Random sentences of the model's own words, and the odd ones."""
    words = [*tokenizer.known_words()[:5000], "zzyzxq", "ключ"]
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(words, random.integers(1, 40))) for _ in range(400)]
    return [*zip(texts[::2], texts[1::2], strict=True), ("", ""), ("zzyzxq", ""), (texts[0], texts[0])]


@quietly()  # the sample may be longer than the model's limit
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
        advice = "export without `int8=True`" if int8 else "please report this"
        raise InputError(
            f"The export's logits are off by {typical:.2g}, where {allowed:.2g} is allowed; {advice}."
        )
    return typical
